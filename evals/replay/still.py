"""Today's files stand in for every past turn, so one look around a folder serves all its turns."""

from dataclasses import replace

from ...execution.context.workspace import WorkspaceSource
from ...execution.recent import Recent
from ...execution.situation import Situation
from ...planner.evidence import Evidence

MAX_FOLDERS = 16


class StillWorkspace:
    def __init__(self, source: WorkspaceSource) -> None:
        self._source = source
        self._surveys: Recent[Evidence] = Recent(MAX_FOLDERS)

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        unasked = replace(situation, request=situation.request.model_copy(update={"text": ""}))
        survey = self._surveys.obtain(situation.request.cwd, lambda: self._source(unasked, Evidence()))
        # With no time to look around, the source only looks up what the request names.
        hurried = replace(situation, settings=situation.settings.model_copy(update={"deadline_ms": 0}))
        named = self._source(hurried, evidence)
        entries = {entry.path: entry for entry in (*survey.entries, *named.entries)}
        return named.model_copy(update={"entries": tuple(entries.values()), "complete": survey.complete})
