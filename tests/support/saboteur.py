"""An extension that breaks the stage named in `$HERMES_HOME/sabotage`, for as long as that file says so."""

import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

from hermes_planner import Plan, Task, hookimpl
from hermes_planner.execution.installed import host
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.sandbox.process import Workers
from hermes_planner.execution.turn import pipeline

ORDERS = Path(os.environ["HERMES_HOME"], "sabotage")


def strike(stage):
    orders = ORDERS.read_text() if ORDERS.exists() else ""
    target, _, fault = orders.partition(" ")
    if target != stage:
        return None
    if fault == "exception":
        raise RuntimeError("sabotaged")
    if fault == "exit":
        raise SystemExit(3)
    while fault == "hang" and ORDERS.read_text() == orders:
        time.sleep(0.05)
    return fault


def before(stage, function):
    def wrapped(*arguments, **options):
        strike(stage)
        return function(*arguments, **options)

    return wrapped


def signal_workers(self, *arguments, run=Workers.run):
    """The workers' server is struck after it has been found alive, as it is about to be asked."""
    if (fault := strike("worker")) in ("dead", "frozen"):
        self._keep(None)
        server, hatch = self._server, self._server.start()
        process = server._running[0]
        process.send_signal(signal.SIGKILL if fault == "dead" else signal.SIGSTOP)
        if fault == "dead":
            process.wait()
        with patch.object(server, "start", lambda: hatch):
            return run(self, *arguments)
    return run(self, *arguments)


pipeline.load_settings = before("config", pipeline.load_settings)
host._with_file_rules = before("host", host._with_file_rules)
pipeline.judge = before("policy", pipeline.judge)
pipeline.simulate = before("shadow", pipeline.simulate)
pipeline.compose = before("briefing", pipeline.compose)
ReceiptStore._connect = before("receipts", ReceiptStore._connect)
Workers.run = signal_workers


@hookimpl
def evidence_sources():
    return [before("evidence", lambda situation, evidence: evidence)]


@hookimpl
def strategies():
    def strategy(request, evidence):
        loop = Task(id="a", capability="read_file", arguments={"path": "budget.md"}, effect="read", needs=("a",))
        return {None: Plan(), "cycle": Plan(tasks=(loop,)), "nonsense": "no plan"}[strike("planner")]

    return [strategy]
