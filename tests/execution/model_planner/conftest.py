import json
from collections import namedtuple

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.cli import main
from support.files import write

Run = namedtuple("Run", "status out err")


class Operator:
    """Runs the command in this process, with the flags on and the scripted model as the named endpoint."""

    request = "What does notes.md say?"

    def __init__(self, home, workspace, model, capsys):
        self.folder, self.workspace, self.model, self._capsys = data_folder(home), workspace, model, capsys
        write(workspace, {"notes.md": "The launch is on the ninth.", "other.md": "Lunch is at noon."})
        self.configure()
        self.model_says({"id": "a", "capability": "read_file", "arguments": {"path": "other.md"}})

    def configure(self, settings="", endpoint=None):
        toml = f'[model]\nendpoint = "{endpoint or self.model.url}"\nname = "scripted"\n{settings}\n'
        write(self.folder, {"config.toml": toml})

    def model_says(self, *tasks, text=None):
        self.model.script = lambda request: Reply(json.dumps({"tasks": tasks}) if text is None else text)

    def run(self, *options, request=None):
        status = main(["plan", "--cwd", str(self.workspace), *options, request or self.request])
        return Run(status, *self._capsys.readouterr())

    def plan(self, *options, request=None):
        run = self.run("--model", "--yes", "--json", *options, request=request)
        assert run.status == 0, run.err
        return json.loads(run.out)

    def rule_tasks(self):
        return json.loads(self.run("--json").out)["tasks"]

    def receipts(self):
        return [receipt.stored for receipt in ReceiptStore(self.folder).newest_first()]

    def fates(self):
        return [(receipt["decision"], receipt["outcome"]) for receipt in reversed(self.receipts())]


@pytest.fixture
def operator(home, workspace, model, capsys, monkeypatch):
    monkeypatch.setenv("HERMES_PLANNER_SHADOW", "1")
    monkeypatch.setenv("HERMES_PLANNER_EGRESS", "1")
    return Operator(home, workspace, model, capsys)
