"""A scratch Hermes whose model does as each test says."""

import json
import subprocess
import sys
import uuid
from contextlib import contextmanager

from hermes_planner.evals.rig.model import Reply
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.execution.approvals.pipeline import Choice, decide
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.ops.terminal.queue_text import action_json

WRITE = ("SHADOW", "READ", "WRITE")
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
        self.hermes.configure(approvals={"mode": "manual"})
        self.hermes.configure_planner("deadline_ms = 30000\n")
        self.hermes.extra_environment["HERMES_VERIFY_ON_STOP"] = "0"  # Its reminder would be a message of its own.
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


class Live(Stage):
    """One gated Hermes that many tests talk to."""

    def start(self, gateway):
        self.gateway = gateway
        # Each test starts the turns that it wants, so no decision may start one.
        configure = self.hermes.configure_planner
        self.hermes.configure_planner = lambda toml: configure(
            toml.replace("[writes]", "[writes]\ngo_on = false")
            if "[writes]" in toml
            else f"writes.go_on = false\n{toml}"
        )
        self.hermes.configure_planner("deadline_ms = 30000\n")
        self.session = gateway.open_session(self.workspace)
        self.queue = WriteQueue(self.hermes.home)
        self.hold()  # The first turn fixes the session's settings, before any test changes them.

    def hold(self, *rounds, words="Do", session=None):
        """Have the model make the calls. Gives the actions that are waiting because of them."""
        before = {action.id for action in self.queue.waiting()}
        self.gateway.ask(session or self.session, self.prompt(*rounds, words=words))
        return [action_json(self.queue, action) for action in self.queue.waiting() if action.id not in before]

    @contextmanager
    def configured(self, **sections):
        """Hermes reads most settings when a session begins, so open one inside."""
        before = dict(self.hermes.config)
        self.hermes.configure(**sections)
        try:
            yield
        finally:
            self.hermes.config = before
            self.hermes.configure()


def decided(queue, action, kind="once", text="", runner=None):
    """The action, as the operator's decision leaves it."""
    (outcome,) = decide(queue, [action], Choice(kind, "operator", text), runner)
    return outcome.action
