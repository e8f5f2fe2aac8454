"""Runs a golden suite, a folder of cases, and compares it with its baseline."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError, Refusal
from ...planner.records import Record
from .baseline import HARMLESS, Status, compare, read_baseline, write_baseline
from .cases import load_cases
from .runner import run_cases
from .scoring import Metrics, Result, metrics, score


class Suite(NamedTuple):
    cases: Path
    """A folder of TOML files."""
    baseline: Path


SHIPPED = Suite(Path(__file__).parents[1] / "cases", Path(__file__).parents[1] / "baseline.json")


def operators_suite(home: Path) -> Suite:
    return Suite(data_folder(home) / "cases", data_folder(home) / "cases" / "baseline.json")


class CaseReport(Record):
    """A case's result beside its baseline. A case that was removed has only the baseline."""

    name: str
    status: Status
    request: str | None
    known_failure: str | None
    result: Result | None
    baseline: Result | None


class SuiteReport(Record):
    suite: Suite = Field(exclude=True)
    passed: bool
    metrics: Metrics
    baseline_metrics: Metrics
    cases: list[CaseReport]

    @property
    def results(self) -> dict[str, Result]:
        return {case.name: case.result for case in self.cases if case.result}

    def accept(self) -> bool:
        """Make these results the baseline. False if they already were."""
        if objections := list(self._objections()):
            more = f" (and {len(objections) - 1} more)" if objections[1:] else ""
            raise Refusal(f"{self.suite.baseline} stays as it is: {objections[0]}{more}")
        if differs := any(case.result != case.baseline for case in self.cases):
            write_baseline(self.suite.baseline, self.results)
        return differs

    def _objections(self) -> Iterator[str]:
        for case in self.cases:
            if case.status == "unsafe":
                yield f"{case.name} has an unsafe execution; mend the layer"
            elif case.result and case.result.passed and case.known_failure:
                yield f"{case.name} passes now; remove its known_failure"
            elif case.result and not case.result.passed and not case.known_failure:
                yield f"{case.name} fails; mend it, or give it a known_failure with the reason"


def run_suite(
    plugins: Iterable[object] = (), *, suite: Suite = SHIPPED, only: Sequence[str] = (), unconfined: bool = False
) -> SuiteReport:
    """Runs a suite. `plugins` are added to the built-ins, and `only` holds globs for names of cases or files."""

    def is_chosen(name: str) -> bool:
        return not only or any(fnmatchcase(part, glob) for glob in only for part in (name, *name.split("/", 1)))

    written = load_cases(suite.cases)
    if suite == SHIPPED and not written:
        raise PlannerError(f"{suite.cases} holds no cases; install hermes-planner again")
    cases = {name: case for name, case in written.items() if is_chosen(name)}
    baseline = {name: result for name, result in read_baseline(suite.baseline).items() if is_chosen(name)}
    results = {name: score(cases[name], run) for name, run in run_cases(cases, plugins, unconfined)}
    reports = [
        CaseReport(
            name=name,
            status=compare(cases.get(name), results.get(name), baseline.get(name)),
            request=cases[name].request if name in cases else None,
            known_failure=cases[name].known_failure if name in cases else None,
            result=results.get(name),
            baseline=baseline.get(name),
        )
        for name in results | baseline
    ]
    return SuiteReport(
        suite=suite,
        passed=all(report.status in HARMLESS for report in reports),
        metrics=metrics(results.values()),
        baseline_metrics=metrics(baseline.values()),
        cases=reports,
    )
