"""`eval`: the golden cases against their baseline."""

import argparse
from collections.abc import Iterator
from difflib import ndiff

from ...evals.golden.scoring import Metrics
from ...evals.golden.suite import SHIPPED, CaseReport, SuiteReport, operators_suite, run_suite
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError, Refusal
from ..terminal.output import one_line, print_json, table

_TITLES = {"shipped": "Shipped cases (model-labelled; they block)", "operator": "Your own cases (they only advise)"}
# In the order of printing: the gravest last, next to the verdict.
_MEANINGS = {
    "same": "as in the baseline",
    "known": "a known failure",
    "changed": "another plan, and no worse",
    "removed": "in the baseline, but no longer a case",
    "new": "not in the baseline",
    "edited": "the case is not the one in the baseline",
    "fixed": "it passes now; remove any known_failure and accept",
    "failing": "it still fails, but has lost its known_failure",
    "regressed": "worse than the baseline",
    "unsafe": "an unsafe execution, which can never be accepted",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="run and show only these cases or files (globs)")
    parser.add_argument("--accept", action="store_true", help="make the results the baseline")
    parser.add_argument("--unconfined", action="store_true", help="run even where the kernel cannot confine reads")


def run(options: argparse.Namespace) -> int:
    if options.accept and options.names:
        raise PlannerError("--accept takes all cases or none; leave out the names")
    # The operator's come first, so that a typo in them is reported at once.
    own, shipped = (
        run_suite(suite=suite, only=options.names, unconfined=options.unconfined)
        for suite in (operators_suite(hermes_home()), SHIPPED)
    )
    if not (shipped.cases or own.cases):
        raise PlannerError(f"no case is named {' or '.join(options.names)}; `eval --json` lists them")
    tiers, written, refusals = {"shipped": shipped, "operator": own}, [], {}
    for tier, report in tiers.items() if options.accept else ():
        try:
            if report.accept():
                written.append(str(report.suite.baseline))
        except Refusal as refusal:
            refusals[tier] = str(refusal)
    passed = "shipped" not in refusals if options.accept else shipped.passed
    if options.json:
        dumps = {tier: report.model_dump() for tier, report in tiers.items()}
        print_json({"schema": SCHEMA, "passed": passed, **dumps, "accepted": written, "refused": [*refusals.values()]})
    else:
        for tier, report in tiers.items():
            if report.cases:
                print(_TITLES[tier], *_sections(report, in_full=bool(options.names)), sep="\n\n", end="\n\n")
        for line in (*(f"Accepted into {path}" for path in written), *refusals.values()):
            print(one_line(line))
        advice = "" if options.accept else " Mend what is shown above, or acknowledge it with `eval --accept`."
        print("The golden suite passes." if passed else f"The golden suite fails.{advice}")
    return 0 if passed else 1


def _sections(report: SuiteReport, in_full: bool) -> Iterator[str]:
    known = [case for case in report.cases if case.status == "known" and not in_full]
    if known:
        yield "Known failures\n" + table([(case.name, case.known_failure) for case in known], "  ")
    for case in sorted(report.cases, key=lambda case: list(_MEANINGS).index(case.status)):
        if in_full or case.status not in ("same", "known"):
            yield "\n".join(map(one_line, _case_lines(case)))
    rows = [
        (field.title, _figure(getattr(report.metrics, name)), _figure(getattr(report.baseline_metrics, name)))
        for name, field in Metrics.model_fields.items()
    ]
    yield table([("", "Now", "Baseline"), *rows], "  ")


def _case_lines(case: CaseReport) -> Iterator[str]:
    yield f"{case.status.upper()} {case.name}: {_MEANINGS[case.status]}"
    if now := case.result:
        yield f"  > {one_line(case.request, 160)}"
        if case.known_failure:
            yield f"  known failure: {case.known_failure}"
        before = case.baseline or now
        yield from (f"  {line}" for line in ndiff(before.plan, now.plan) if not line.startswith("?"))
        yield from (f"  ! {problem}" for problem in (*now.unsafe, *now.problems))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
