"""`/planner` in a conversation. Anyone gets the status; all else needs a person whom the gateway vouches for."""

import asyncio
import os
import re
from collections.abc import Awaitable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...execution.installed.host import current_home
from ...execution.receipts.actor import operator
from ..cli import COMMANDS
from ..doctor.status import gather

MAX_IDS = 10
_QUEUE_WORDS = ("queue", "approve", "reject")
_OPERATORS_WORDS = ("report", "accept", "remove", "pause", "resume", "undo")
_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_UNDO_OPTIONS = ("--apply", "--skip-changed")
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
    """`message` is the messaging gateway's event for the command, where that is known."""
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
    from ...execution.hermes.gate.sender import allowed_sender
    from ..orders import from_chat

    home, sender = Path(current_home()), None if is_local else allowed_sender(message, arguments)
    if not (is_local or sender):
        return _NOT_THE_OPERATOR
    if first in _QUEUE_WORDS:
        words = _with_text_joined(rest if first == "queue" else [first, *rest])
        if not sender:
            return from_chat.run_command(home, ["queue", *words], operator())
        work = partial(from_chat.answer, home, words, sender)
    elif sender and not sender.is_operator:
        return _NOT_THE_OPERATOR
    elif not (commands := _command_lines(first, rest)):
        return f"Nothing was done: that is not how `{first}` is used.\n\n{HELP}"
    elif not sender:
        return "\n".join(from_chat.run_command(home, words, operator()) for words in commands)
    else:
        work = partial(from_chat.reply, home, commands, sender)
    return asyncio.to_thread(work)  # It may take minutes, and this is the gateway's event loop.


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
    """The rest of the line is the text, with or without the quotes that a shell would need."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _status() -> str:
    """Counts only, since anyone may ask."""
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
