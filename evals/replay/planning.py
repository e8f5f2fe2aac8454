"""Plans past turns with today's planner, each in its own conversation. It reads no file and records nothing."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...execution.evidence.history import Conversation
from ...execution.host import Host
from ...execution.receipts.receipt import Scores
from ...execution.storage.home import data_folder
from ...execution.storage.recent import Recent
from ...execution.storage.toml_files import load_settings
from ...execution.turn.eligibility import halted
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from ...execution.turn.task_run import simulate
from ...planner.graph import Plan, Task
from ...policy.authority.ladder import Rung
from ...policy.authority.verdicts import judge
from .history import PastTurn

MAX_LOOKS_KEPT = 4_000
_FILE_TOOLS = ("read_file", "search_files")


class PastPlanner:
    def __init__(self, home: Path, host: Host, stand_in: str | None = None) -> None:
        """`stand_in` is the directory for a session whose own was not recorded or is gone."""
        self.settings, self._pipeline = load_settings(data_folder(home)).unhurried(), Pipeline(home)
        # What a briefing would have saved is still worth knowing while the layer is paused.
        self.authority = replace(self._pipeline.authority(), paused=False)
        self.host = replace(host, refusal=lru_cache(maxsize=4096)(host.refusal))
        self._stand_in, self._snapshot = stand_in, Recent[Any](MAX_LOOKS_KEPT)

    def folder_of(self, turn: PastTurn) -> str | None:
        if not turn.cwd:
            return self._stand_in or self.host.tilde
        return turn.cwd if os.path.isdir(turn.cwd) else self._stand_in

    def plans(self, turns: Iterable[PastTurn]) -> Iterator[tuple[PastTurn, PlannedTurn | Exception | None]]:
        """Each turn with its plan, or with the error that a live turn would have met. None if its folder is gone."""
        conversation, session = Conversation(), None
        for turn in turns:
            if turn.starts_afresh or turn.session != session:
                conversation, session = Conversation(), turn.session
            yield turn, self._plan(turn, conversation)
            conversation.add_request(turn.request, turn.briefed)
            conversation.add_holdings(turn.holdings)

    def _plan(self, turn: PastTurn, conversation: Conversation) -> PlannedTurn | Exception | None:
        if not (folder := self.folder_of(turn)):
            return None
        try:
            incoming = Incoming(turn.request, folder, turn.session, conversation, snapshot=self._snapshot)
            return self._pipeline.plan(incoming, self.host, self.settings, self.authority.for_platform(turn.platform))
        except Exception as error:
            return error


def rejudged(
    outcome: PlannedTurn, halt: str | None, plan: Plan | None = None, rungs: Mapping[str, Rung] | None = None
) -> PlannedTurn:
    """The same turn with another plan, or with some rungs changed."""
    plan = outcome.plan if plan is None else plan
    policy = replace(outcome.policy, rungs={**outcome.policy.rungs, **(rungs or {})})
    verdicts = halted(judge(plan, policy), plan, halt)
    return replace(outcome, plan=plan, policy=policy, verdicts=verdicts, steps=simulate(plan, verdicts))


def scored(turn: PastTurn, outcome: PlannedTurn) -> Scores:
    return outcome.score(turn.calls, briefed_then(turn, outcome))


def briefed_then(turn: PastTurn, outcome: PlannedTurn) -> list[str]:
    """The tasks whose results the model had been handed, and so had no cause to ask for."""
    # A log's end, or a list of processes, is never whole and is all the same what was asked for.
    items = (item for item in turn.briefed if item.whole or item.capability not in _FILE_TOOLS)
    given = {subject_of(item.capability, item.arguments, outcome) for item in items}
    tasks = outcome.plan.tasks if given else ()
    return [task.id for task in tasks if subject_of(task.capability, task.arguments, outcome) in given]


def subject_of(capability: str, arguments: Mapping[str, object], outcome: PlannedTurn) -> tuple[str, ...]:
    """The same for two reads of one thing."""
    path = os.path.normpath(outcome.situation.absolute(str(arguments.get("path") or ".")))
    return capability, path, *(str(arguments.get(name)) for name in ("name", "part", "view", "job_id"))


def briefable(outcome: PlannedTurn) -> list[Task]:
    """The reads that would have reached the model, and that the agent has a tool for, so that they can be scored."""
    tasks = (task for task in outcome.plan.tasks if outcome.verdicts[task.id].decision == "brief")
    return [task for task in tasks if outcome.capabilities[task.capability].agent_tools and _is_there(task, outcome)]


def _is_there(task: Task, outcome: PlannedTurn) -> bool:
    path = task.arguments.get("path")
    return not isinstance(path, str) or os.path.exists(outcome.situation.absolute(path))
