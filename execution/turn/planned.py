"""A request that has been planned and judged, and perhaps read and briefed."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...planner.capabilities.record import Capability
from ...planner.evidence import Change, Entry, Evidence, Fact, Held
from ...planner.graph import Plan
from ...policy.authority.verdicts import PolicyContext, Verdict
from ..evidence.situation import Situation
from ..receipts.entry import SCHEMA
from ..receipts.receipt import RecordedCall, RecordedPlan, RecordedTask, Scores
from ..scoring.scoring import score
from .briefing import Briefing
from .task_run import TaskRun


@dataclass(frozen=True)
class PlannedTurn:
    situation: Situation
    evidence: Evidence
    plan: Plan
    policy: PolicyContext
    verdicts: dict[str, Verdict]
    steps: list[TaskRun]
    capabilities: Mapping[str, Capability]
    briefing: Briefing = field(default_factory=Briefing)

    def having(self, decision: str) -> list[str]:
        """The ids of the tasks with this verdict."""
        return [task.id for task in self.plan.tasks if self.verdicts[task.id].decision == decision]

    def as_json(self) -> dict[str, Any]:
        """What `plan --json` prints."""
        return {"schema": SCHEMA, **self.recorded_plan().model_dump(mode="json"), "briefing": self.briefing.text}

    def recorded_plan(self) -> RecordedPlan:
        """The graph with its verdicts and lifecycles. It holds no file's contents."""
        tasks = tuple(
            RecordedTask(
                **task.model_dump(mode="json", exclude={"reason"}),
                verdict=self.verdicts[task.id].decision,
                reason=self.verdicts[task.id].reason,
                rule=task.reason,
                wave=step.wave,
                lifecycle=step.states,
                detail=step.detail,
                bound={name: step.task.arguments[name] for name in task.refs} if step.task != task else {},
            )
            for task, step in zip(self.plan.tasks, self.steps, strict=True)
        )
        return RecordedPlan(tasks=tasks, missing=self.plan.missing, known=self.plan.known)

    def pieces_by_source(self) -> Counter[str]:
        """How much evidence each source supplied."""
        evidence = self.evidence
        pieces: list[Entry | Held | Change | Fact] = [*evidence.entries, *evidence.held, *evidence.changes]
        return Counter(piece.source for piece in (*pieces, *evidence.facts))

    def score(self, calls: Sequence[RecordedCall], briefed: Sequence[str] = ()) -> Scores:
        def locate(path: str) -> str:
            return os.path.normpath(self.situation.absolute(path))

        # A read that was tried and left out of the briefing answers nothing.
        failed = {step.task.id for step in self.steps if step.state in ("skipped", "refused", "done")}
        briefable = [id for id in self.having("brief") if id not in failed or id in self.briefing.given]
        return score([step.task for step in self.steps], calls, self.capabilities, locate, briefable, briefed)
