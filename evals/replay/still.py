"""Today's files stand in for every past turn, so one look around a folder serves all its turns."""

from dataclasses import replace
from typing import NamedTuple

from ...execution.evidence.agent import agent_source
from ...execution.evidence.workspace import WorkspaceSource
from ...execution.storage.recent import Recent
from ...execution.turn.situation import Situation
from ...planner.evidence import Entry, Evidence, Fact

MAX_FOLDERS = 16


class _Survey(NamedTuple):
    entries: dict[str, Entry]
    complete: bool


class StillWorkspace:
    def __init__(self, source: WorkspaceSource) -> None:
        self._source = source
        self._surveys: Recent[_Survey] = Recent(MAX_FOLDERS)

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        survey = self._surveys.obtain(situation.request.cwd, lambda: self._look_around(situation))
        # With no time to look around, the source only looks up what the request names.
        hurried = replace(situation, settings=situation.settings.model_copy(update={"deadline_ms": 0}))
        named = self._source(hurried, evidence)
        entries = survey.entries | {entry.path: entry for entry in named.entries}
        return named.model_copy(update={"entries": tuple(entries.values()), "complete": survey.complete})

    def _look_around(self, situation: Situation) -> _Survey:
        unasked = replace(situation, request=situation.request.model_copy(update={"text": ""}))
        seen = self._source(unasked, Evidence())
        return _Survey({entry.path: entry for entry in seen.entries}, seen.complete)


class StillAgent:
    """Today's skills and memory entries, read once."""

    def __init__(self) -> None:
        self._facts: tuple[Fact, ...] | None = None

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        if self._facts is None:
            self._facts = agent_source(situation, Evidence()).facts
        return evidence.model_copy(update={"facts": (*evidence.facts, *self._facts)})
