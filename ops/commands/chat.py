"""`/planner` in a conversation. Anyone gets the status and totals; only a known person decides on held writes."""

import asyncio
import os
import re
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from ...execution.hermes.host import current_home
from ..cli import COMMANDS
from ..doctor.status import gather

_QUEUE_WORDS = ("queue", "approve", "reject")


def answer(arguments: str, is_local: bool = False, message: Any = None) -> str | Awaitable[str]:
    """`message` is the messaging gateway's event for the command, where that is known."""
    words = arguments.split()
    first = words[0].lower() if words else "status"
    if first in _QUEUE_WORDS or (first == "undo" and is_local):
        from ...execution.hermes.gate.sender import allowed_sender
        from ..orders import from_chat

        home, rest = Path(current_home()), _with_text_joined(words[1:] if first == "queue" else [first, *words[1:]])
        if is_local:
            return from_chat.run_command(home, rest if first == "undo" else ["queue", *rest])
        if message and (sender := allowed_sender(message, arguments)):
            # An approved order may work for minutes, and this is the gateway's event loop.
            return asyncio.to_thread(from_chat.answer, home, rest, sender)
        return "Held writes are shown and decided only on Hermes's own machine. Run `hermes planner queue` there."
    if first in COMMANDS.keys() - {"status"}:
        return f"Nothing was done: a chat cannot tell who is asking. Run `hermes planner {first}` in a terminal."
    if first != "status":
        deciding = " `/planner queue`, `approve ID` and `reject ID` deal with held writes." if is_local else ""
        return f"/planner shows the status and totals.{deciding} For the rest, run `hermes planner` in a terminal."
    return _status()


def _with_text_joined(words: list[str]) -> list[str]:
    words = [re.sub("^\N{EM DASH}(?=[a-z])", "--", word) for word in words]  # Phones make one of two hyphens.
    for start, word in enumerate(words[:-1]):
        if word in ("--answer", "--reason"):
            return [*words[:start], f"{word}={_unquoted(' '.join(words[start + 1 :]))}"]
    return words


def _unquoted(text: str) -> str:
    """The rest of the line is the text, with or without the quotes that a shell would need."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _status() -> str:
    status = gather(Path(current_home()), os.getcwd())
    totals = ", ".join(f"{count} {name}" for name, count in status.recent_turns.items())
    lines = [f"Planner flags: {', '.join(status.shell_flags) or 'none, so nothing is planned'}"]
    if status.confinement:
        lines.append(f"Confinement: {'available' if status.confinement.confined else 'unavailable'}")
    lines.append(f"Recent turns: {totals or 'none'}")
    for label, name in (("Writes", "gate"), ("Held writes waiting", "waiting")):
        if value := getattr(status.parts["writes"], name, None):
            lines.append(f"{label}: {value}")
    if status.problems:
        lines.append(f"Problems: {len(status.problems)}. Run `hermes planner status` in a terminal.")
    return "\n".join(lines)
