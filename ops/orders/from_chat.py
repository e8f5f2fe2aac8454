"""Commands that are given inside Hermes, and carried out by our command line in a process of its own.

That way it prints nothing into Hermes and reads nothing from its prompt.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...execution.approvals.prompting import PersonsChoice
from ...execution.hermes.gate.sender import ChatSender
from ...execution.installed.chat_text import code_block
from ...execution.launch import own_command
from ...execution.receipts.actor import SENDER_VARIABLE
from ...execution.write import trusted_commands
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action, TrustedCommand
from ...planner.errors import PlannerError
from ...policy.authority.scope import credential_refusal
from ...policy.secrets.redaction import redact
from . import decisions, showing

_OPTIONS = {"--workspace", "--always", "--for", "--reason", "--answer"}
_USAGE = (
    "Send `/planner approve ID`, with `--workspace` for its whole task or `--always` for a command that should not be "
    "asked about again, or `/planner reject ID --reason WHY`."
)
_NOT_HERE = "Nothing was done: only the chat that a call came from, or that its job or order reports to, can decide it."


def run_command(home: Path, words: Sequence[str], person: str) -> str:
    """What it printed. Its receipts name `person`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HERMES_SESSION_")}
    result = subprocess.run(
        [*own_command(), *words],
        env=environment | {"HERMES_HOME": str(home), "PYTHONIOENCODING": "utf-8", SENDER_VARIABLE: person},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return result.stdout.strip()


def carry_out(home: Path, action: str, choice: PersonsChoice) -> str:
    """For a button that was pressed after its prompt had timed out. It falls back to Once, as it does in time."""
    words = ["queue", "reject" if choice.answer == "deny" else "approve", action]
    if option := {"session": "--workspace", "always": "--always"}.get(choice.answer):
        said = run_command(home, [*words, option], choice.person)
        if WriteQueue(home).actions.find(action).state != "waiting":
            return said
    return run_command(home, words, choice.person)


def reply(home: Path, commands: Sequence[Sequence[str]], sender: ChatSender) -> str:
    """Runs each in the sender's name, and gives what they printed as one message."""
    return _as_message("\n".join(run_command(home, words, sender.person) for words in commands), sender)


def answer(home: Path, words: Sequence[str], sender: ChatSender) -> str:
    """To `/planner queue`, `approve` and `reject` in a chat. `words` are the arguments of `queue`."""
    queue, ids = WriteQueue(home), [word for word in words[1:] if not word.startswith("-")]
    options = {word.partition("=")[0] for word in words[1:] if word not in ids}
    if not words:
        waiting = [_without_secrets(action) for action in queue.waiting() if _belongs_to(queue, action, sender)]
        trusted = [each for each in trusted_commands.in_force(queue) if _may_end(queue, each, sender)]
        parts = [showing.queue_text(waiting, "/planner"), *showing.trusted_text(trusted, "/planner")]
        return _as_message("\n\n".join(parts), sender)
    if words[0] not in ("approve", "reject") or not ids or options - _OPTIONS:
        return _USAGE
    try:
        actions, _, trusted = decisions.named(queue, ids, words[0] == "reject")
    except PlannerError as error:
        return _as_message(str(error), sender)
    if not all(_belongs_to(queue, action, sender) for action in actions):
        return _NOT_HERE
    if not all(_may_end(queue, each, sender) for each in trusted):
        return _NOT_HERE
    return reply(home, [["queue", *words]], sender)


def _belongs_to(queue: WriteQueue, action: Action, sender: ChatSender) -> bool:
    if action.call.order:
        return sender.is_target(queue.orders.find(action.call.order).notify or "")
    if job := action.call.job:  # Some jobs deliver to no chat.
        return sender.is_operator or sender.is_target(job.target)
    surface = action.call.surface
    return surface is not None and (surface.platform, surface.chat) == (sender.platform, sender.chat)


def _may_end(queue: WriteQueue, trusted: TrustedCommand, sender: ChatSender) -> bool:
    given_on = queue.actions.starting_with(trusted.action)
    return sender.is_operator or any(_belongs_to(queue, action, sender) for action in given_on)


def _without_secrets(action: Action) -> Action:
    if not any(credential_refusal(target.real) for target in action.preview.targets):
        return action
    return action.model_copy(update={"preview": action.preview.model_copy(update={"text": "(may hold credentials)"})})


def _as_message(text: str, sender: ChatSender) -> str:
    return code_block(redact(text), sender.platform)
