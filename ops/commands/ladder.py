"""`promote`, `demote`, `pause` and `resume`: change how far the layer is trusted."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from ...execution.authority.samples import Grounds
from ...execution.promotion import ladder
from ...execution.promotion.ladder import ChangeResult
from ...execution.promotion.rungs import Promotion
from ...execution.receipts.actor import operator
from ...execution.storage.home import hermes_home, require_folder
from ...planner.errors import PlannerError
from ...planner.guesses import GUESSES
from ...policy.authority.ladder import label
from ...policy.authority.trust import STAYS_HELD
from ..terminal.output import report
from ..terminal.person import own_name
from ..terminal.quantities import parse_duration

MAX_REASON_CHARS = 2_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(verb=(verb := parser.prog.split()[-1]))
    if verb in ("promote", "demote"):
        example = "session_search" if verb == "promote" else "read_file"
        parser.add_argument("capability", metavar="CAPABILITY", help=f"as `report` names it, such as {example}")
    parser.add_argument("--reason", type=_reason, metavar="TEXT", help="why; it goes into the receipt")
    if verb == "promote":
        parser.add_argument("--force", action="store_true", help="waive the track record, not `eval`; needs --reason")
        parser.add_argument("--path", action="append", default=[], help="where a write may run unasked")
        parser.add_argument("--for", dest="lifetime", metavar="TIME", help="how long it may (default: 7d; at most 30d)")


def run(options: argparse.Namespace) -> int:
    home, reason = require_folder(hermes_home()), options.reason or "the operator's command"
    if options.verb == "promote":
        result = ladder.promote(home, _promotion(home, options), _run_suite)
    elif options.verb == "demote":
        result = ladder.demote(home, options.capability, operator(), reason)
    else:
        result = (ladder.pause if options.verb == "pause" else ladder.resume)(home, operator(), reason)
    change, summary = result.change, _summary(result)
    rungs = {"capability": change.capability, "from": change.previous, "to": change.rung}
    scope = change.model_dump(include={"forced", "paths", "expires"}, exclude_none=True)
    facts = rungs | scope if change.rung else {"paused": change.decision == "pause"}
    lines = [summary + (f" (receipt {result.receipt})" if result.receipt else ""), *(f"! {p}" for p in result.problems)]
    report(options.json, {**facts, "receipt": result.receipt, "summary": summary, "problems": result.problems}, *lines)
    return 0


def _promotion(home: Path, options: argparse.Namespace) -> Promotion:
    if options.force and not options.reason:
        raise PlannerError("--force needs --reason, which goes on record")
    return Promotion(
        capability=options.capability,
        actor=operator(),
        reason=options.reason,
        force=options.force,
        paths=options.path,
        lifetime_s=parse_duration(options.lifetime) if options.lifetime else None,
        history=_history(home, options.capability) if options.capability in GUESSES else None,
    )


def _history(home: Path, guess: str) -> Grounds | None:
    from ...evals.replay.promotions import paying_promotions
    from ...execution.installed.host import operator_host

    with suppress(PlannerError):  # Without a history, the track record decides.
        for offer in paying_promotions(home, operator_host()):
            if offer.capability == guess:
                return {"source": "history", **offer.model_dump(exclude={"capability", "example"})}
    return None


def _run_suite() -> Grounds:
    from ...evals.golden.suite import SHIPPED, run_suite
    from ...execution.sandbox.confine import available_confinement

    if sys.stderr.isatty():
        print("Running the golden cases first. That takes a few seconds.", file=sys.stderr)
    # The cases read only their own scratch files, so a kernel that cannot confine them need not stop a promotion.
    confined = not available_confinement().problem
    report = run_suite(suite=SHIPPED, unconfined=not confined)
    return {"source": "golden suite", "passed": report.passed, "cases": len(report.results), "confined": confined}


def _summary(result: ChangeResult) -> str:
    change = result.change
    if not (change.rung and change.previous):
        if not result.was_needed:
            return "Already paused" if change.decision == "pause" else "The planner is not paused, so nothing changed"
        if change.decision == "pause":
            return (
                "Paused. Hermes and its jobs go on as usual, with no routines, triggers or reading ahead. "
                "If the write gate is on, it now also holds commands that ran unasked. "
                f"`{own_name()} resume` ends the pause"
            )
        return "Resumed. Routines, triggers and reading ahead work as they did before the pause"
    if not result.was_needed:
        return f"{change.capability} is already at {label(change.rung)}, the lowest rung for it"
    forced = ", forced" if change.forced else ""
    scope = f", in {', '.join(change.paths)} until {change.expires}. {STAYS_HELD}" if change.paths else ""
    return f"{change.capability}: {label(change.previous)} -> {label(change.rung)}{forced}{scope}"


def _reason(text: str) -> str:
    if len(text) > MAX_REASON_CHARS:
        raise argparse.ArgumentTypeError(f"at most {MAX_REASON_CHARS:,} characters")
    return text.strip()
