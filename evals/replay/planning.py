"""Plans past turns with today's planner, each in its own conversation. It reads no file and records nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self

from ...execution.authority.state import Authority
from ...execution.evidence.history import Conversation
from ...execution.history.turns import PastTurn
from ...execution.host import Host
from ...execution.receipts.receipt import RecordedCall, Scores
from ...execution.scoring.calls import recorded_call
from ...execution.storage.home import data_folder
from ...execution.storage.recent import Recent
from ...execution.storage.toml_files import load_settings
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn, halted
from ...execution.turn.task_run import simulate
from ...execution.turn.turn_receipt import MAX_CALLS
from ...planner.calls import Arguments
from ...planner.graph import Plan, Task
from ...policy.authority.ladder import Rung
from ...policy.authority.verdicts import judge

MAX_LOOKS_KEPT = 4_000
MAX_PLANS_KEPT = 64


def recorded_calls(turn: PastTurn) -> list[RecordedCall]:
    """The turn's calls as its receipt would hold them."""
    return [recorded_call(call) for call in turn.calls[:MAX_CALLS]]


@dataclass(frozen=True)
class ReplayedTurn:
    past: PastTurn
    calls: list[RecordedCall]
    planned: PlannedTurn

    @cached_property
    def given(self) -> list[str]:
        """The tasks whose results the model had been handed then, and so had no cause to ask for."""
        # A log's end, or a list of processes, is never whole and is all the same what was asked for.
        items = (i for i in self.past.briefed if i.whole or i.capability not in ("read_file", "search_files"))
        given = {self.subject_of(item.capability, item.arguments) for item in items}
        tasks = self.planned.plan.tasks if given else ()
        return [task.id for task in tasks if self.subject_of(task.capability, task.arguments) in given]

    @cached_property
    def scores(self) -> Scores:
        return self.planned.score(self.calls, self.given)

    def subject_of(self, capability: str, arguments: Arguments) -> tuple[str, ...]:
        """A key that is equal for two reads of one thing."""
        path = os.path.normpath(self.planned.situation.absolute(str(arguments.get("path") or ".")))
        return capability, path, *(str(arguments.get(name)) for name in ("name", "part", "view", "job_id"))

    def briefable(self) -> list[Task]:
        """The reads that would have reached the model, and that can be scored, since the agent has a tool for them."""
        planned, briefed = self.planned, self.planned.having("brief")
        return [
            task
            for task in planned.plan.tasks
            if task.id in briefed and planned.capabilities[task.capability].agent_tools
            if not isinstance(path := task.arguments.get("path"), str)
            or os.path.exists(planned.situation.absolute(path))
        ]

    def rejudged(self, halt: str | None, plan: Plan | None = None, rungs: Mapping[str, Rung] | None = None) -> Self:
        """The same turn with another plan, or with some rungs changed."""
        plan, policy = plan or self.planned.plan, self.planned.policy
        policy = replace(policy, rungs={**policy.rungs, **(rungs or {})})
        verdicts = halted(judge(plan, policy), plan, halt)
        changes: dict[str, Any] = {"plan": plan, "policy": policy, "verdicts": verdicts}
        return replace(self, planned=replace(self.planned, **changes, runs=simulate(plan, verdicts)))


class PastPlanner:
    def __init__(self, home: Path, host: Host, stand_in: str | None = None) -> None:
        """`stand_in` is the directory for a session whose own was not recorded or is gone."""
        self.settings, self._pipeline = load_settings(data_folder(home)).unhurried(), Pipeline(home)
        # What a briefing would have saved is still worth knowing while the layer is paused.
        self.authority = replace(self._pipeline.authority(), paused=False)
        tilde = os.path.realpath(host.tilde)
        self.host = replace(host, cwd=tilde, tilde=tilde, refusal=lru_cache(maxsize=4096)(host.refusal))
        self._stand_in, self._snapshot = stand_in, Recent[Any](MAX_LOOKS_KEPT)

    def folder_of(self, turn: PastTurn) -> str | None:
        if not turn.cwd:
            return self._stand_in or self.host.tilde
        return turn.cwd if os.path.isdir(turn.cwd) else self._stand_in

    def plan(
        self, request: str, cwd: str | None, authority: Authority, history: Conversation | None = None
    ) -> PlannedTurn:
        incoming = Incoming(request, cwd, history=history or (), snapshot=self._snapshot)
        return self._pipeline.plan(incoming, self.host, self.settings, authority)

    def replay(
        self, turns: Iterable[PastTurn], on_skip: Callable[[Exception | None], object] = lambda error: None
    ) -> Iterator[ReplayedTurn]:
        """Plans and scores each turn. `on_skip` is given a failed turn's error, or None if its folder is gone."""

        def plan(request: str, folder: str, platform: str, history: Conversation | None = None) -> PlannedTurn:
            return self.plan(request, folder, self.authority.for_platform(platform), history)

        # Every run of a job begins with the same request, and such runs are most of a history.
        plan_first = lru_cache(MAX_PLANS_KEPT)(plan)
        conversation, session = Conversation(), None
        for turn in turns:
            if turn.starts_afresh or turn.session != session:
                conversation, session = Conversation(), turn.session
            if not (folder := self.folder_of(turn)):
                on_skip(None)
            else:
                try:
                    planning = partial(plan, history=conversation) if conversation.turns else plan_first
                    replayed = ReplayedTurn(turn, recorded_calls(turn), planning(turn.request, folder, turn.platform))
                    replayed.scores  # noqa: B018 - Scoring can fail too.
                except Exception as error:
                    on_skip(error)
                else:
                    yield replayed
            conversation.add_request(turn.request, turn.briefed)
            conversation.add_holdings(turn.holdings)
