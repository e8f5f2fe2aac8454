"""`/planner` in a chat. It does not know its sender, so only a local terminal gets more than status and totals."""

import os
import subprocess
from pathlib import Path

from ...execution.hermes.host import current_home
from ..cli import COMMANDS
from ..doctor.status import gather
from ..system.launch import own_command

_QUEUE_WORDS = ("queue", "approve", "reject")


def answer(arguments: str, is_local: bool = False) -> str:
    words = arguments.split()
    first = words[0].lower() if words else "status"
    if first in _QUEUE_WORDS and is_local:
        return _queue(words[1:] if first == "queue" else [first, *words[1:]])
    if first in _QUEUE_WORDS:
        return "Held writes are shown and decided only on Hermes's own machine. Run `hermes planner queue` there."
    if first in COMMANDS.keys() - {"status"}:
        return f"Nothing was done: a chat cannot tell who is asking. Run `hermes planner {first}` in a terminal."
    if first != "status":
        deciding = " `/planner queue`, `approve ID` and `reject ID` deal with held writes." if is_local else ""
        return f"/planner shows the status and totals.{deciding} For the rest, run `hermes planner` in a terminal."
    return _status()


def _queue(words: list[str]) -> str:
    """As a process of its own, so that it prints nothing into Hermes and reads nothing from its prompt."""
    for start, word in enumerate(words[:-1]):
        if word in ("--answer", "--reason"):
            words = [*words[:start], f"{word}={_unquoted(' '.join(words[start + 1 :]))}"]
            break
    result = subprocess.run(
        [*own_command(), "queue", *words],
        env={**os.environ, "HERMES_HOME": current_home(), "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return result.stdout.strip()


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
