import json

import pytest

from benchmarks.reflection import export, session
from hermes_planner.evals.habits.reflection import reflect
from hermes_planner.execution.host import Host
from hermes_planner.execution.layer import Layer
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.cli import main
from hermes_planner.ops.proposals.habits import store_recipe
from support.files import write


class Past:
    """An operator's history, written as an export, and what can be done with it."""

    def __init__(self, home, workspace, capsys):
        self.home, self.folder, self.workspace, self._capsys = home, data_folder(home), workspace, capsys
        self.file, self._sessions = workspace.parent / "history.jsonl", []
        write(workspace, {"ops/a.txt": "Disk at 41%.", "ops/b.txt": "No alerts.", "ops/c.txt": "Quiet.", ".env": "A=1"})
        export(self.file, [])

    def add(self, request, *steps, times=1, **where):
        for _ in range(times):
            self.add_conversation((request, steps), **where)

    def add_conversation(self, *turns, **where):
        self._sessions.append(session(len(self._sessions), where.pop("cwd", self.workspace), *turns, **where))
        export(self.file, self._sessions)

    def reflection(self):
        return reflect(self.home, Host(), self.file if self._sessions else None)

    def recipes(self):
        return self.reflection().model_dump()["recipes"]

    def store_all(self):
        for proposal in self.reflection().recipes:
            store_recipe(self.home, proposal.recipe, [])

    def run(self, *arguments):
        return main(list(map(str, arguments))), *self._capsys.readouterr()

    def proposed(self):
        return json.loads(self.run("reflect", self.file, "--json")[1])

    def plan(self, request, **options):
        with Layer(self.home, flags=(), plugins=()) as layer:
            return layer.plan(request, **{"cwd": self.workspace} | options)

    def from_recipes(self, request, **options):
        tasks = self.plan(request, **options)["tasks"]
        return {task["arguments"]["path"]: task["verdict"] for task in tasks if task["rule"].startswith("recipe ")}

    def receipts(self):
        return [receipt.stored for receipt in ReceiptStore(self.folder).newest_first()]


@pytest.fixture
def past(home, workspace, capsys):
    return Past(home, workspace, capsys)
