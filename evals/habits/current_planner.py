"""What today's planner and policy make of a past request. Nothing is read, and nothing recorded."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...execution.authority.state import Authority
from ...execution.host import Host
from ...execution.plugins.recipes import with_recipes
from ...execution.read.catalog import STARTING_RUNGS
from ...execution.scoring.calls import AgentCall
from ...execution.storage.home import data_folder
from ...execution.storage.recent import Recent
from ...execution.storage.toml_files import load_settings
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from ...planner.evidence import Evidence
from ...planner.guesses import is_guess
from ...planner.prefetch.recipes import Read, Recipe
from ...policy.authority.verdicts import judge_task
from .examples import Example

MAX_LOOKS_KEPT = 4_000


class CurrentPlanner:
    def __init__(self, home: Path, host: Host) -> None:
        self.settings = load_settings(data_folder(home)).unhurried()
        self.tilde = os.path.realpath(host.tilde)
        self.host = replace(host, cwd=self.tilde, tilde=self.tilde)
        self._pipeline = Pipeline(home)
        self._snapshot: Recent[Any] = Recent(MAX_LOOKS_KEPT)
        self._plans: Recent[PlannedTurn] = Recent(16)

    def misses(self, example: Example, read: Read) -> bool:
        """Whether the read is still possible and allowed, and the planner would not plan it."""
        if example.cwd and not os.path.isdir(example.cwd):
            return False
        outcome = self._plan(example)
        # Where the session's directory is unknown, only the turn itself can tell; it is judged then, like any task.
        if example.cwd or os.path.isabs(read.path):
            is_there = os.path.isfile if read.file else os.path.exists
            if not is_there(outcome.situation.absolute(read.path)):
                return False
            refused = judge_task(read.as_task("t"), outcome.policy).decision == "refuse"
        else:
            refused = bool(outcome.situation.scope.exclusion(os.path.join("/somewhere", read.path)))
        call = AgentCall(tool=read.capability, arguments=read.arguments, round=1)
        # A guess is not briefed, so a habit that names the same read adds something.
        steps = [step for step in outcome.steps if not is_guess(step.task)]
        return not refused and bool(replace(outcome, steps=steps).score([call]).missed)

    def answers(self, example: Example, recipes: Iterable[Recipe]) -> bool:
        """Whether one of the recipes would plan a read for the request."""
        if example.cwd and not os.path.isdir(example.cwd):
            return False
        outcome = self._plan(example)
        return bool(with_recipes(recipes, outcome.situation, Evidence(today=outcome.evidence.today)).facts)

    def _plan(self, example: Example) -> PlannedTurn:
        def plan() -> PlannedTurn:
            incoming = Incoming(example.request, example.cwd, "", (), snapshot=self._snapshot)
            return self._pipeline.plan(incoming, self.host, self.settings, Authority(dict(STARTING_RUNGS)))

        return self._plans.obtain((example.request, example.cwd), plan)
