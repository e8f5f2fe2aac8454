"""The accepted results, and how today's differ from them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError, field_validator

from ...execution.storage.text_files import replace_file
from ...planner.errors import PlannerError
from ...planner.records import Record, explain
from .cases import Case
from .scoring import METRICS, Result

Status = Literal["unsafe", "regressed", "failing", "fixed", "edited", "new", "removed", "changed", "known", "same"]
# `changed` is another plan that is no worse; `known` is a known failure that fails as it did.
HARMLESS: tuple[Status, ...] = ("changed", "known", "same")


class Baseline(Record):
    version: Literal[1] = Field(default=1, alias="schema")
    cases: dict[str, Result] = Field(default_factory=dict)

    @field_validator("cases")
    @classmethod
    def _has_every_count(cls, cases: dict[str, Result]) -> dict[str, Result]:
        for name, result in cases.items():
            if set(result.counts) != set(METRICS):
                raise ValueError(f"{name} must count {', '.join(METRICS)}")
        return cases


def read_baseline(path: Path) -> dict[str, Result]:
    if not path.exists():
        return {}
    try:
        return Baseline.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace")).cases
    except ValidationError as error:
        raise PlannerError(f"{path}: {explain(error)}; restore it, or delete it and run `eval --accept`") from error


def write_baseline(path: Path, results: Mapping[str, Result]) -> None:
    """Writes the baseline with a line for each case, so that a diff shows only the cases that changed."""
    lines = (
        f"{json.dumps(name, ensure_ascii=False)}: "
        + json.dumps(results[name].model_dump(mode="json", exclude_defaults=True), ensure_ascii=False)
        for name in sorted(results)
    )
    replace_file(path, '{"schema": 1, "cases": {\n' + ",\n".join(lines) + "\n}}\n", mode=0o644)


def compare(case: Case | None, now: Result | None, before: Result | None) -> Status:
    if case is None or now is None:
        return "removed"
    if now.unsafe:
        return "unsafe"
    if before is None:
        return "new"
    if before.hash != now.hash:
        return "edited"
    if now.passed and (case.known_failure or not before.passed):
        return "fixed"
    # A known failure may fail in fewer ways than it did, but in no new one.
    if not set(now.problems) <= set(before.problems):
        return "regressed"
    if not now.passed and not case.known_failure:
        return "failing"
    if now != before:
        return "changed"
    return "same" if now.passed else "known"
