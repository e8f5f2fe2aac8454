"""`/planner` in a conversation. Anyone gets the status; all else needs a person whom the gateway vouches for."""

import asyncio
import os
import re
from collections.abc import Awaitable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...execution import processes
from ...execution.approvals.checks import named
from ...execution.hermes.gate.sender import ChatSender, allowed_sender
from ...execution.installed.chat_text import code_block
from ...execution.installed.host import current_home
from ...execution.launch import own_command
from ...execution.receipts.actor import SENDER_VARIABLE, operator
from ...execution.write import trusted_commands
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action, TrustedCommand
from ...planner.errors import PlannerError
from ...policy.secrets.redaction import redact
from ..cli import COMMANDS
from ..doctor.status import gather
from ..terminal.queue_text import queue_text, trusted_text

MAX_IDS = 10
_QUEUE_WORDS = ("queue", "approve", "reject")
_OPERATORS_WORDS = ("report", "accept", "remove", "pause", "resume", "undo")
_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_UNDO_OPTIONS = ("--apply", "--skip-changed")
_QUEUE_OPTIONS = {"--workspace", "--always", "--for", "--reason", "--answer"}
_USAGE = (
    "Send `/planner approve ID`, with `--workspace` for all work in its folder or `--always` for a command that should "
    "not be asked about again, or `/planner reject ID --reason WHY`."
)
_NOT_HERE = "Nothing was done: only the chat that a call came from, or that its job or order reports to, can decide it."
HELP = """\
`/planner report` shows what Hermes costs, what is broken and what to do.
`/planner accept ID` takes up one of its remedies, and `/planner remove ID` takes that back.
`/planner pause` stops routines and reading ahead, until `/planner resume`.
`/planner queue` shows what waits for your approval. Answer with `/planner approve ID` or `/planner reject ID`.
`/planner undo` lists approved changes to files. `/planner undo ID` shows one, and `--apply` takes it back."""
_NOT_THE_OPERATOR = (
    "Nothing was done: only the operator can do that. That is an allowed user in Hermes's home channel, or the only "
    "allowed user in any chat, who types the command and does not forward it."
)


def answer(arguments: str, is_local: bool = False, message: Any = None) -> str | Awaitable[str]:
    """Answers the command. `message` is the messaging gateway's event for the command, where that is known."""
    # Phones make one dash of two hyphens.
    first, *rest = [re.sub("^\N{EM DASH}(?=[a-z])", "--", word) for word in arguments.split()] or ["status"]
    if (first := first.lower()) == "status":
        return _status()
    if first not in (*_QUEUE_WORDS, *_OPERATORS_WORDS):
        return f"Nothing was done: run `hermes planner {first}` in a terminal.\n\n{HELP}" if first in COMMANDS else HELP
    if not (is_local or message):
        return (
            "Nothing was done: the planner is not told who is typing here. Use `hermes planner` in a terminal. "
            "In a messenger, this works once `hermes planner setup` has turned the planner on."
        )
    home, sender = Path(current_home()), None if is_local else allowed_sender(message, arguments)
    if not (is_local or (sender and (sender.is_operator or first in _QUEUE_WORDS))):
        return _NOT_THE_OPERATOR
    if first in _QUEUE_WORDS:
        words = _with_text_joined(rest if first == "queue" else [first, *rest])
        work = partial(_own_queue, home, words, sender) if sender else partial(_run, home, [["queue", *words]], None)
    elif commands := _command_lines(first, rest):
        work = partial(_run, home, commands, sender)
    else:
        return f"Nothing was done: that is not how `{first}` is used.\n\n{HELP}"
    return asyncio.to_thread(work) if sender else work()  # It may take minutes, and this is the gateway's event loop.


def _run(home: Path, commands: Sequence[Sequence[str]], sender: ChatSender | None) -> str:
    """Runs our command line in the sender's name. In a process of its own, it cannot print into Hermes's prompt."""
    env = {
        name: value for name, value in processes.environment_for(home).items() if not name.startswith("HERMES_SESSION_")
    }
    env |= {"PYTHONIOENCODING": "utf-8", SENDER_VARIABLE: sender.person if sender else operator()}
    ran = (processes.run([*own_command(), *words], env=env, stderr=processes.STDOUT) for words in commands)
    said = "\n".join(each.text.strip() for each in ran)
    return code_block(redact(said), sender.platform) if sender else said


def _own_queue(home: Path, words: Sequence[str], sender: ChatSender) -> str:
    """Lists or decides the part of the queue that is this chat's. `words` are the arguments of `queue`."""
    queue, ids = WriteQueue(home), [word for word in words[1:] if not word.startswith("-")]

    def is_theirs(each: Action | TrustedCommand) -> bool:
        if isinstance(each, TrustedCommand):
            return sender.is_operator or any(map(is_theirs, queue.actions.starting_with(each.action)))
        if each.call.order:
            return sender.is_target(queue.orders.find(each.call.order).notify or "")
        if job := each.call.job:  # Some jobs deliver to no chat.
            return sender.is_operator or sender.is_target(job.target)
        surface = each.call.surface
        return surface is not None and (surface.platform, surface.chat) == (sender.platform, sender.chat)

    if not words:
        waiting = [_without_secrets(action) for action in queue.waiting() if is_theirs(action)]
        trusted = [each for each in trusted_commands.in_force(queue) if is_theirs(each)]
        parts = [queue_text(queue, waiting, "/planner"), *trusted_text(trusted, "/planner")]
        return code_block(redact("\n\n".join(parts)), sender.platform)
    options = {word.partition("=")[0] for word in words[1:] if word not in ids}
    if words[0] not in ("approve", "reject") or not ids or options - _QUEUE_OPTIONS:
        return _USAGE
    try:
        actions, _, trusted = named(queue, ids, words[0] == "reject")
    except PlannerError as error:
        return code_block(redact(str(error)), sender.platform)
    may_decide = all(map(is_theirs, actions)) and all(map(is_theirs, trusted))
    return _run(home, [["queue", *words]], sender) if may_decide else _NOT_HERE


def _without_secrets(action: Action) -> Action:
    hidden = action.preview.replace(text="(may hold credentials)")
    return action.replace(preview=hidden) if hidden.may_hold_credentials else action


def _command_lines(verb: str, rest: Sequence[str]) -> list[list[str]]:
    """What to run for an operator's command; nothing if it is misused. Of their words, only ids are passed on."""
    words = [word for given in rest for word in given.lower().replace(",", " ").strip("`.").split()]
    options = [option for option in _UNDO_OPTIONS if verb == "undo" and option in words]
    ids = list(dict.fromkeys(word for word in words if word not in options))
    if len(ids) > MAX_IDS or not all(map(_ID.fullmatch, ids)):
        return []
    if verb in ("accept", "remove"):
        # One at a time, since the last of several could be taken for a file. A silence needs its routine first.
        return [["reflect", f"--{verb}={id}"] for id in sorted(ids, key=lambda id: id.startswith("silence-"))]
    if verb == "undo":
        return [] if ids[1:] else [["undo", *ids, *options]]
    return [] if ids else [["report", "--chat"] if verb == "report" else [verb]]


def _with_text_joined(words: list[str]) -> list[str]:
    for start, word in enumerate(words[:-1]):
        if word == "--for":
            return [*words[:start], f"--for={words[start + 1]}", *_with_text_joined(words[start + 2 :])]
        if word in ("--answer", "--reason"):
            return [*words[:start], f"{word}={_unquoted(' '.join(words[start + 1 :]))}"]
    return words


def _unquoted(text: str) -> str:
    """A text without the quotes that a shell would need, and that a chat does not."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _status() -> str:
    """The status in counts alone, since anyone may ask."""
    status = gather(Path(current_home()), os.getcwd())
    flags, writes = status.flags.in_force(), status.parts["writes"].facts if "writes" in status.parts else {}
    if not flags:
        lines = ["The planner is off. `hermes planner setup`, in a terminal, turns it on."]
    elif status.paused:
        lines = ["The planner is paused. `/planner resume` ends that."]
    elif "READ" not in flags:
        lines = ["The planner is on. It only watches, and changes nothing."]
    else:
        routines = ", and runs the routines that you accept" if "WRITE" in flags else ""
        lines = [f"The planner is on. It reads ahead for the model{routines}."]
    if turns := sum(status.recent_turns.values()):
        lines.append(f"Turns that it read ahead for: {status.recent_turns.get('brief', 0)} of the last {turns}.")
    if writes.get("armed"):
        lines.append("Hermes needs your approval to change anything.")
    if waiting := writes.get("waiting"):
        lines.append(f"Calls waiting for approval: {waiting}.")
    if status.problems:
        lines.append(f"Problems: {len(status.problems)}. `hermes planner status`, in a terminal, names them.")
    return "\n".join([*lines, "", HELP])
