"""Decisions that are made inside Hermes, and carried out by the `queue` command in a process of its own.

That way it prints nothing into Hermes and reads nothing from its prompt.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...execution.hermes.gate.sender import ChatSender
from ...execution.write.prompting import PersonsChoice
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action
from ...planner.errors import PlannerError
from ...policy.authority.scope import credential_refusal
from ...policy.secrets.redaction import redact
from ..system.launch import own_command
from . import decisions, showing
from .delivery import without_attachments

_USAGE = "Send `/planner approve ID`, with `--workspace` for its whole task, or `/planner reject ID --reason WHY`."
_NOT_HERE = "Nothing was done: only the chat that an action came from, or that its order notified, can decide on it."


def run_command(home: Path, words: Sequence[str]) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HERMES_SESSION_")}
    result = subprocess.run(
        [*own_command(), *words],
        env=environment | {"HERMES_HOME": str(home), "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return result.stdout.strip()


def carry_out(home: Path, action: str, choice: PersonsChoice) -> str:
    """For a button that was pressed after its prompt had timed out. Session falls back to Once, as it does in time."""
    words = ["queue", "reject" if choice.answer == "deny" else "approve", action, f"--chosen-by={choice.person}"]
    if choice.answer == "session":
        said = run_command(home, [*words, "--workspace"])
        if WriteQueue(home).actions.find(action).state != "waiting":
            return said
    return run_command(home, words)


def answer(home: Path, words: Sequence[str], sender: ChatSender) -> str:
    """To `/planner queue`, `approve` and `reject` in a chat. `words` are the arguments of `queue`."""
    queue, ids = WriteQueue(home), [word for word in words[1:] if not word.startswith("-")]
    options = {word.partition("=")[0] for word in words[1:] if word not in ids}
    if not words:
        waiting = [_without_secrets(action) for action in queue.waiting() if _belongs_to(queue, action, sender)]
        return _as_message(showing.queue_text(waiting, "/planner"), sender)
    if words[0] not in ("approve", "reject") or not ids or options - {"--workspace", "--reason", "--answer"}:
        return _USAGE
    try:
        actions, _ = decisions.named(queue, ids)
    except PlannerError as error:
        return _as_message(str(error), sender)
    if not all(_belongs_to(queue, action, sender) for action in actions):
        return _NOT_HERE
    return _as_message(run_command(home, ["queue", words[0], f"--chosen-by={sender.person}", *words[1:]]), sender)


def _belongs_to(queue: WriteQueue, action: Action, sender: ChatSender) -> bool:
    if action.call.order:
        return sender.is_target(queue.orders.find(action.call.order).notify or "")
    surface = action.call.surface
    return surface is not None and (surface.platform, surface.chat) == (sender.platform, sender.chat)


def _without_secrets(action: Action) -> Action:
    if not any(credential_refusal(target.real) for target in action.preview.targets):
        return action
    return action.model_copy(update={"preview": action.preview.model_copy(update={"text": "(may hold credentials)"})})


def _as_message(text: str, sender: ChatSender) -> str:
    """Hermes attaches the files that a reply names, except in a code block."""
    return "```\n" + without_attachments(redact(text), sender.platform).replace("```", "`\u200b``") + "\n```"
