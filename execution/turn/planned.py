"""A request that has been planned and judged, and the conditions under which its reads may run."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ...planner.capabilities.record import Capability
from ...planner.evidence import Change, Entry, Evidence, Fact, Held
from ...planner.graph import Plan
from ...policy.authority.ladder import Rung
from ...policy.authority.verdicts import PolicyContext, Verdict
from ...policy.settings.flags import PREFIX
from ..evidence.situation import Situation
from ..read.reader import Reader
from ..receipts.entry import SCHEMA
from ..receipts.receipt import RecordedCall, RecordedPlan, RecordedTask, Scores
from ..sandbox.confine import confinement_obstacle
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
    runs: list[TaskRun]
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
                wave=run.wave,
                lifecycle=run.states,
                detail=run.detail,
                bound={name: run.task.arguments[name] for name in task.refs} if run.task != task else {},
            )
            for task, run in zip(self.plan.tasks, self.runs, strict=True)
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
        failed = {run.task.id for run in self.runs if run.state in ("skipped", "refused", "done")}
        briefable = [id for id in self.having("brief") if id not in failed or id in self.briefing.given]
        return score([run.task for run in self.runs], calls, self.capabilities, locate, briefable, briefed)


def policy_context(situation: Situation, readers: Mapping[str, Reader], rungs: Mapping[str, Rung]) -> PolicyContext:
    return PolicyContext(
        scope=situation.scope,
        rungs=rungs,
        readers={name: _obstacle(reader, situation) for name, reader in readers.items()},
        searchers=[name for name, reader in readers.items() if reader.searches],
        resolve=cache(situation.resolve),
        host_refusal=cache(situation.host.refusal),
    )


def _obstacle(reader: Reader, situation: Situation) -> str | None:
    if not situation.host.name_of(reader.tool):
        return f"the session has no {reader.tool} tool"
    if not reader.is_open_under(situation.flags):
        return f"{PREFIX}{reader.flag} is off"
    if obstacle := reader.obstacle(situation):
        return obstacle
    problem = confinement_obstacle(situation.settings.allow_unconfined_reads)
    return f"reads cannot be confined: {problem}" if problem else None


def halted(verdicts: dict[str, Verdict], plan: Plan, halt: str | None) -> dict[str, Verdict]:
    """While the layer is paused, or its authority cannot be read, each read stays at `shadow` and says why."""
    if not halt:
        return verdicts
    reads = [task.id for task in plan.tasks if task.effect == "read" and verdicts[task.id].decision != "refuse"]
    return verdicts | dict.fromkeys(reads, Verdict(decision="shadow", reason=halt))


def reason_not_to_read(planned: PlannedTurn, platform: str) -> str | None:
    situation = planned.situation
    if "READ" not in situation.flags:
        return f"{PREFIX}READ is off"
    if situation.host.withheld:
        return situation.host.withheld
    if platform not in situation.settings.platforms:
        return f"{platform} is not among the configured platforms"
    if any(verdict.runs for verdict in planned.verdicts.values()):
        return None
    stopped = [task for task in planned.plan.tasks if task.effect == "read"]
    return planned.verdicts[stopped[0].id].reason if stopped else "the plan has nothing to read"
