import json
import subprocess
from pathlib import Path

import pytest

from hermes_planner.execution.approvals.pipeline import Choice, GatedWrite
from hermes_planner.execution.write.preview import AgentEnvironment
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.records import GatedCall
from hermes_planner.execution.write.running import ToolResult
from support.gate import shell, writes
from support.project import make_project


class Conversation:
    """The gate with the real kernel and stores. Bash and a plain write stand in for Hermes's tools."""

    def __init__(self, home, folder):
        self.home, self.folder, self.queue = home, folder, WriteQueue(home)
        self.turn, self.backend, self.job, self.order = "first", "local", None, None

    def call(self, tool, arguments, choice=None, meanwhile=lambda: None):
        """The tool's output, or what the model is told instead. `meanwhile` happens just after the tool has run."""

        def use_tool(run):
            result = ToolResult(self.use_tool(run.arguments))
            meanwhile()
            return result

        result = self.gated(tool, arguments, choice).run(use_tool)
        return result.fields.get("error") or f"RAN {result.for_the_model}"

    def gated(self, tool, arguments, choice=None):
        def locate(path):
            return str(self.folder / path)

        whose = {"conversation": self.job.owner if self.job else "c", "job": self.job, "origin_turn": self.turn}
        call = GatedCall(tool=tool, arguments=arguments, cwd=str(self.folder), order=self.order, **whose)
        around = AgentEnvironment(
            backend=self.backend,
            directory=str(self.folder),
            protected=(str(self.home),),
            locate=locate,
            verdict=lambda command: None,
        )
        prompt = choice and (lambda action: Choice(choice, "a tester"))
        return GatedWrite(WriteQueue(self.home), call, around, prompt=prompt)

    def use_tool(self, arguments):
        if "command" not in arguments:
            Path(arguments["path"]).parent.mkdir(parents=True, exist_ok=True)
            Path(arguments["path"]).write_text(arguments["content"])
            return "{}"
        done = subprocess.run(["bash", "-c", arguments["command"]], cwd=self.folder, capture_output=True, text=True)
        return json.dumps({"output": done.stdout + done.stderr, "exit_code": done.returncode})

    def run(self, command):
        return self.call(*shell(command))

    def approve_workspace(self):
        self.call(*writes("first.txt"), choice="workspace")
        (approval,) = self.queue.active_approvals("c")
        return approval.id


@pytest.fixture
def conversation(home, workspace):
    return Conversation(home, make_project(workspace))
