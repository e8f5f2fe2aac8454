"""One run of the reaper, dry or applied."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import state
from .decisions import Limits, ReapDecision, judge, remaining_pss
from .processes import total_pss
from .scan import ProcessScan


@dataclass(frozen=True)
class ReapRun:
    decisions: list[ReapDecision]
    limits: Limits
    applied: bool = False
    receipts: dict[int, str] = field(default_factory=dict)
    """By the pid at the head of each tree."""
    survivors: list[int] = field(default_factory=list)

    @property
    def targets(self) -> list[ReapDecision]:
        return [decision for decision in self.decisions if decision.reap]

    @property
    def spared(self) -> list[ReapDecision]:
        return [decision for decision in self.decisions if not decision.reap]

    @property
    def over_limit(self) -> int:
        """Bytes by which what is spared exceeds `--max-memory`."""
        return max(remaining_pss(self.decisions) - self.limits.max_memory, 0) if self.limits.max_memory else 0

    def as_json(self) -> dict[str, Any]:
        targets = [entry for decision in self.targets for entry in decision.entries()]
        if self.applied:
            for entry in targets:
                entry["outcome"] = "survived" if entry["pid"] in self.survivors else "ended"
                entry["receipt"] = self.receipts[entry["root"]]
        spared = [entry for decision in self.spared for entry in decision.entries()]
        report = {"schema": 1, "dry_run": not self.applied, "targets": targets, "spared": spared}
        return report | {"over_limit": self.over_limit} if self.limits.max_memory else report


def dry_run(home: Path, limits: Limits, clock: Callable[[], float] = time.time) -> ReapRun:
    return ReapRun(judge(ProcessScan(home), limits, clock()), limits)


def apply(home: Path, limits: Limits, asked: str, clock: Callable[[], float] = time.time) -> ReapRun:
    with state.only_run(home):
        try:
            run = _carry_out(home, dry_run(home, limits, clock), asked, clock)
        except Exception as error:
            with suppress(OSError):  # The first error is the one to report.
                state.save(home, "last-run", error=str(error))
            raise
        ended = [process for target in run.targets for process in target.processes if process.pid not in run.survivors]
        freed = total_pss(ended)
        state.save(home, "last-run", ended=len(ended), freed=freed, survivors=run.survivors, over_limit=run.over_limit)
    return run


def _carry_out(home: Path, planned: ReapRun, asked: str, clock: Callable[[], float]) -> ReapRun:
    if not planned.targets:
        return ReapRun(planned.decisions, planned.limits, applied=True)
    from .termination import end  # Receipts need pydantic, and most runs find nothing.

    terminations = end(home, planned.targets, planned.limits, asked, clock)
    return ReapRun(
        [*(termination.decision for termination in terminations), *planned.spared],
        planned.limits,
        applied=True,
        receipts={termination.decision.head.pid: termination.receipt for termination in terminations},
        survivors=[pid for termination in terminations for pid in termination.survivors],
    )
