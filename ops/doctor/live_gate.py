"""Tries the write gate on this machine's Hermes: it must hold each write, and let each run once it is approved."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...evals.rig.model import Body, Reply, ScriptedModel
from ...evals.rig.scratch import ScratchHermes
from ...execution.launch import own_command
from ...execution.write.confinement.command import obstacle
from ...planner.capabilities.tool_names import names_of
from ...policy.settings.flags import PREFIX
from .checks import Check

REMEDY = f"do not rely on {PREFIX}WRITE=all or on `run` with this Hermes, and report this with its version"
_EDITED = ("gated.md", "patched.md")
_TEXT = "Approved by the doctor"
# Approval runs the edits itself, of files that the model has not read. For the third it stores a grant.
_WRITE = ("write_file", {"path": "gated.md", "content": _TEXT})
_PATCH = ("patch", {"path": "patched.md", "old_string": "Old", "new_string": _TEXT})
_REMEMBER = ("memory", {"action": "add", "target": "memory", "content": _TEXT})
_LOOK = ("terminal", {"command": "echo looked | tr a-z A-Z"})


class _GatedConversation:
    """Plays both the model and the person, who decides between two of the model's replies."""

    def __init__(self, hermes: ScratchHermes) -> None:
        self._hermes = hermes
        self.held: list[str] = []
        self.ran_unasked, self.has_looked = True, False

    def reply(self, request: Body) -> Reply:
        rounds = sum(message["role"] == "assistant" for message in request["messages"])
        if rounds == 0:
            offered = {tool["function"]["name"] for tool in request.get("tools", ())}
            todo: list[tuple[str, Body]] = [(name, {"todos": []}) for name in names_of("todo") if name in offered]
            return Reply(calls=(_WRITE, _PATCH, _REMEMBER, *todo, *([] if obstacle() else [_LOOK])))
        if rounds == 1:
            self.ran_unasked = any(self.written())
            self.has_looked = any("LOOKED" in str(message.get("content")) for message in request["messages"])
            for action in self._queue():
                self.held.append(action["tool"])
                self._queue("approve", action["id"])
            return Reply(calls=(_REMEMBER,))
        return Reply("Done.")

    def written(self) -> list[bool]:
        files = (*(self._hermes.workspace / name for name in _EDITED), self._hermes.home / "memories" / "MEMORY.md")
        return [file.exists() and _TEXT in file.read_text(encoding="utf-8") for file in files]

    def _queue(self, *arguments: str) -> Any:
        command = [*own_command(), "queue", *arguments, "--json"]
        done = subprocess.run(command, env=self._hermes.environment(), capture_output=True, timeout=120)
        return json.loads(done.stdout or "[]")


def try_the_gate(hermes: ScratchHermes, model: ScriptedModel) -> Iterator[Check]:
    trial, last_words = _GatedConversation(hermes), "Hermes did not end"
    model.script = trial.reply
    for name in _EDITED:
        (hermes.workspace / name).write_text("Old\n")
    hermes.extra_environment[f"{PREFIX}WRITE"] = "all"
    with suppress(subprocess.TimeoutExpired):
        # Under -z Hermes approves whatever it would ask about, so nothing but the gate can hold a call.
        last_words = hermes.run("-z", "Write it down.").stderr.strip().rpartition("\n")[2]
    seen = f"held: {', '.join(trial.held) or 'nothing'}{f'; {last_words}' if last_words else ''}"
    holds = not trial.ran_unasked and sorted(set(trial.held) - {"terminal"}) == ["memory", "patch", "write_file"]
    for name, is_sound, expected in (
        ("the gate holds writes", holds, "three writes held, with no other flag"),
        ("approved writes run", holds and all(trial.written()), "two edits by approval, one call by a grant"),
    ):
        detail = expected if is_sound else f"did not hold ({seen}); {REMEDY}"
        yield Check(f"live: {name}", "ok" if is_sound else "fault", detail)
    if holds and not obstacle() and not trial.has_looked:
        detail = "a command that only reads was held or failed; such commands will wait for approval"
        yield Check("live: commands run confined", "fault", detail)
