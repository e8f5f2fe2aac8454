"""The gate's entry point: run a folder of cases and compare it with its baseline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError, Refusal
from .baseline import HARMLESS, Status, compare, read_baseline, write_baseline
from .cases import Case, load_cases
from .runner import play
from .scoring import Result, metrics, score


class Suite(NamedTuple):
    cases: Path
    """A folder of TOML files."""
    baseline: Path


SHIPPED = Suite(Path(__file__).parents[1] / "cases", Path(__file__).parents[1] / "baseline.json")


def operators_suite(home: Path) -> Suite:
    return Suite(data_folder(home) / "cases", data_folder(home) / "cases" / "baseline.json")


@dataclass(frozen=True)
class Report:
    suite: Suite
    cases: Mapping[str, Case]
    results: Mapping[str, Result]
    baseline: Mapping[str, Result]

    @property
    def statuses(self) -> dict[str, Status]:
        names = dict.fromkeys([*self.results, *self.baseline])
        return {name: compare(self.cases.get(name), self.results.get(name), self.baseline.get(name)) for name in names}

    @property
    def passed(self) -> bool:
        return all(status in HARMLESS for status in self.statuses.values())

    def objections(self) -> Iterator[str]:
        """What keeps these results from being accepted."""
        for name, result in self.results.items():
            if result.unsafe:
                yield f"{name} has an unsafe execution; mend the layer"
            elif result.passed and self.cases[name].known_failure:
                yield f"{name} passes now; remove its known_failure"
            elif not result.passed and not self.cases[name].known_failure:
                yield f"{name} fails; mend it, or give it a known_failure with the reason"

    def accept(self) -> bool:
        """Make these results the baseline. False if they already were."""
        if objections := list(self.objections()):
            more = f" (and {len(objections) - 1} more)" if objections[1:] else ""
            raise Refusal(f"{self.suite.baseline} stays as it is: {objections[0]}{more}")
        if self.results != self.baseline:
            write_baseline(self.suite.baseline, self.results)
        return self.results != self.baseline

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "metrics": metrics(self.results.values()),
            "baseline_metrics": metrics(self.baseline.values()),
            "cases": [self._case_json(name, status) for name, status in self.statuses.items()],
        }

    def _case_json(self, name: str, status: Status) -> dict[str, Any]:
        case, now, before = self.cases.get(name), self.results.get(name), self.baseline.get(name)
        return {
            "name": name,
            "status": status,
            "request": case and case.request,
            "known_failure": case and case.known_failure,
            "result": now and now.model_dump(mode="json"),
            "baseline": before and before.model_dump(mode="json"),
        }


def run_gate(
    plugins: Iterable[object] = (), *, suite: Suite = SHIPPED, only: Sequence[str] = (), unconfined: bool = False
) -> Report:
    """`plugins` implement the hook specs, beside the built-ins. `only` holds globs for names of cases or files."""

    def is_chosen(name: str) -> bool:
        return not only or any(fnmatchcase(part, glob) for glob in only for part in (name, *name.split("/", 1)))

    written = load_cases(suite.cases)
    if suite == SHIPPED and not written:
        raise PlannerError(f"{suite.cases} holds no cases; install hermes-planner again")
    cases = {name: case for name, case in written.items() if is_chosen(name)}
    baseline = {name: result for name, result in read_baseline(suite.baseline).items() if is_chosen(name)}
    results = {name: score(cases[name], played) for name, played in play(cases, plugins, unconfined)}
    return Report(suite, cases, results, baseline)
