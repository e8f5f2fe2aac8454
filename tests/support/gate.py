"""A scratch Hermes whose model does as each test says."""

import json
import subprocess
import sys
import uuid

from hermes_planner.evals.rig.model import Reply
from hermes_planner.evals.rig.scratch import ScratchHermes

WRITE = ("SHADOW", "READ", "WRITE")
NO_SKILL_REVIEW = {"creation_nudge_interval": 0}
RESUMED = "[SYSTEM: The write gate reports"


def writes(path, content="new\n"):
    return "write_file", {"path": str(path), "content": content}


def shell(command, **more):
    return "terminal", {"command": command, **more}


class Stage:
    def __init__(self, folder, model):
        self.model = model
        self.hermes = ScratchHermes(folder, model.url)
        self.workspace = self.hermes.workspace
        # A background review would race the turn to be the model's latest request.
        self.hermes.configure(approvals={"mode": "manual"}, memory={"nudge_interval": 0}, skills=NO_SKILL_REVIEW)
        self.hermes.configure_planner("deadline_ms = 30000\n")
        self._parts = {}
        model.script = self._reply

    def gate_all(self):
        self.hermes.extra_environment["HERMES_PLANNER_WRITE"] = "all"
        return self

    def on(self, cue, *rounds):
        """When the latest user message holds `cue`, make these calls, a call or a list of them each round."""
        self._parts = {cue: rounds} | {old: part for old, part in self._parts.items() if old != cue}
        return cue

    def prompt(self, *rounds, words="Do"):
        return self.on(f"{words} job {uuid.uuid4().hex[:8]}", *rounds)

    def _reply(self, request):
        roles = [message["role"] for message in request["messages"]]
        start = len(roles) - roles[::-1].index("user") - 1
        said = str(request["messages"][start]["content"])
        cue = min((cue for cue in self._parts if cue in said), key=said.index, default=None)
        rounds = self._parts.get(cue, ())[roles[start:].count("assistant") :]
        if not rounds:
            return Reply("That is all.")
        calls = rounds[0]() if callable(rounds[0]) else rounds[0]
        return calls if isinstance(calls, Reply) else Reply(calls=tuple(calls) if isinstance(calls, list) else (calls,))

    def results(self):
        """What the tools answered in the latest turn, as the model last saw it."""
        messages = self.model.requests[-1]["messages"]
        start = max(index for index, message in enumerate(messages) if message["role"] == "user")
        return [message["content"] for message in messages[start:] if message["role"] == "tool"]

    def last_heard(self):
        return [message["content"] for message in self.model.requests[-1]["messages"] if message["role"] == "user"][-1]

    def command(self, *arguments):
        return [sys.executable, "-m", "hermes_planner", *map(str, arguments)]

    def options(self, flags=()):
        return {"cwd": self.workspace, "env": self.hermes.environment(*flags), "encoding": "utf-8"}

    def cli(self, *arguments, flags=()):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 180, **self.options(flags)}
        return subprocess.run(self.command(*arguments), **options)

    def json(self, *arguments, flags=(), status=0):
        result = self.cli(*arguments, "--json", flags=flags)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    def receipt(self, id):
        (found,) = [receipt for receipt in self.hermes.receipts() if receipt["id"] == id]
        return found

    def files(self):
        return {str(p.relative_to(self.workspace)): p.read_text() for p in self.workspace.rglob("*") if p.is_file()}
