"""One run of the reaper, dry or applied."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import state
from .processes import total_pss
from .survey import Survey
from .verdicts import Limits, Verdict, judge, remaining_pss


@dataclass(frozen=True)
class Run:
    verdicts: list[Verdict]
    limits: Limits
    applied: bool = False
    receipts: dict[int, str] = field(default_factory=dict)
    """By the pid at the head of each tree."""
    survivors: list[int] = field(default_factory=list)

    @property
    def targets(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.reap]

    @property
    def spared(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if not verdict.reap]

    @property
    def over_limit(self) -> int:
        """Bytes by which what is spared exceeds `--max-memory`."""
        return max(remaining_pss(self.verdicts) - self.limits.max_memory, 0) if self.limits.max_memory else 0

    def as_json(self) -> dict[str, Any]:
        targets = [entry for verdict in self.targets for entry in verdict.entries()]
        if self.applied:
            for entry in targets:
                entry["outcome"] = "survived" if entry["pid"] in self.survivors else "ended"
                entry["receipt"] = self.receipts[entry["root"]]
        spared = [entry for verdict in self.spared for entry in verdict.entries()]
        report = {"schema": 1, "dry_run": not self.applied, "targets": targets, "spared": spared}
        return report | {"over_limit": self.over_limit} if self.limits.max_memory else report


def dry_run(home: Path, limits: Limits, clock: Callable[[], float] = time.time) -> Run:
    return Run(judge(Survey(home), limits, clock()), limits)


def apply(home: Path, limits: Limits, asked: str, clock: Callable[[], float] = time.time) -> Run:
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


def _carry_out(home: Path, planned: Run, asked: str, clock: Callable[[], float]) -> Run:
    if not planned.targets:
        return Run(planned.verdicts, planned.limits, applied=True)
    from .ending import end  # Receipts need pydantic, and most runs find nothing.

    endings = end(home, planned.targets, planned.limits, asked, clock)
    return Run(
        [*(ending.verdict for ending in endings), *planned.spared],
        planned.limits,
        applied=True,
        receipts={ending.verdict.head.pid: ending.receipt for ending in endings},
        survivors=[pid for ending in endings for pid in ending.survivors],
    )
