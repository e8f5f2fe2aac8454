import json
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from hermes_planner.execution.approvals.admission import Admission
from hermes_planner.execution.approvals.prompting import PersonsChoice
from hermes_planner.execution.hermes.gate.rehearsal import rehearse
from hermes_planner.execution.write.preview import AgentEnvironment
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.records import GatedCall
from support.gate import shell, writes
from support.project import make_project


class Conversation:
    """The gate with the real kernel and stores. Bash and a plain write stand in for Hermes's tools."""

    def __init__(self, home, folder):
        self.home, self.folder, self.queue = home, folder, WriteQueue(home)
        self.turn, self.backend, self.job = "first", "local", None

    def call(self, tool, arguments, choice=None):
        """The tool's output, or what the model is told instead."""
        with ExitStack() as stack:
            admission = self.admission(tool, arguments, choice)
            if isinstance(run := admission.admit(stack), str):
                return run
            result, refusal = run.finish(self.use_tool(run.arguments))
            stack.close()
            return admission.hold_refused(refusal, result) if refusal else f"RAN {result} {admission.note or ''}"

    def admission(self, tool, arguments, choice=None):
        def locate(path):
            return str(self.folder / path)

        whose = {"conversation": self.job.owner if self.job else "c", "job": self.job, "origin_turn": self.turn}
        call = GatedCall(tool=tool, arguments=arguments, cwd=str(self.folder), **whose)
        around = AgentEnvironment(
            backend=self.backend,
            directory=str(self.folder),
            protected=(str(self.home),),
            locate=locate,
            rehearse=partial(rehearse, locate),
            verdict=lambda command: None,
        )
        prompt = choice and (lambda text, is_decided: PersonsChoice(choice, "a tester"))
        return Admission(self.home, call, around, None, prompt, lambda: None)

    def use_tool(self, arguments):
        if "command" not in arguments:
            Path(arguments["path"]).parent.mkdir(parents=True, exist_ok=True)
            Path(arguments["path"]).write_text(arguments["content"])
            return "{}"
        done = subprocess.run(["bash", "-c", arguments["command"]], cwd=self.folder, capture_output=True, text=True)
        return json.dumps({"output": done.stdout + done.stderr, "exit_code": done.returncode})

    def run(self, command):
        return self.call(*shell(command))

    def approve_task(self):
        assert "approved this task" in self.call(*writes("first.txt"), choice="session")
        return self.queue.active_approvals("c")[-1].id


@pytest.fixture
def conversation(home, workspace):
    return Conversation(home, make_project(workspace))
