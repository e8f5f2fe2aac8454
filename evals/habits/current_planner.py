"""What today's planner and policy make of a past request. Nothing is read, and nothing recorded."""

import os
from dataclasses import replace
from pathlib import Path

from ...execution.authority.state import Authority
from ...execution.host import Host
from ...execution.read.catalog import STARTING_RUNGS
from ...execution.receipts.calls import AgentCall
from ...execution.storage.home import data_folder
from ...execution.storage.recent import Recent
from ...execution.storage.toml_files import load_settings
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from ...planner.prefetch.recipes import Read
from ...policy.authority.verdicts import judge_task
from .examples import Example


class CurrentPlanner:
    def __init__(self, home: Path, host: Host) -> None:
        self.settings = load_settings(data_folder(home)).unhurried()
        self.tilde = os.path.realpath(host.tilde)
        self._host = replace(host, cwd=self.tilde)
        self._pipeline = Pipeline(home)
        self._plans: Recent[PlannedTurn] = Recent(4)

    def misses(self, example: Example, read: Read) -> bool:
        """Whether the read is still possible and allowed, and the planner would not plan it."""
        if example.cwd and not os.path.isdir(example.cwd):
            return False
        outcome = self._plans.obtain((example.request, example.cwd), lambda: self._plan(example))
        # Where the session's directory is unknown, only the turn itself can tell; it is judged then, like any task.
        if example.cwd or os.path.isabs(read.path):
            is_there = os.path.isfile if read.file else os.path.exists
            if not is_there(outcome.situation.absolute(read.path)):
                return False
            refused = judge_task(read.as_task("t"), outcome.policy).decision == "refuse"
        else:
            refused = bool(outcome.situation.scope.exclusion(os.path.join("/somewhere", read.path)))
        call = AgentCall(tool=read.capability, arguments=read.arguments, round=1)
        return not refused and bool(outcome.score([call]).missed)

    def _plan(self, example: Example) -> PlannedTurn:
        incoming = Incoming(example.request, example.cwd, "", ())
        return self._pipeline.plan(incoming, self._host, self.settings, Authority(dict(STARTING_RUNGS)))
