"""Tells an MCP server that has lost its Hermes from whatever else writes to the MCP log.

Everything that a server starts inherits that log, a browser or a daemon too. So it takes two of three signs: the
streams of a server whose client is gone, the name of a server, and nothing else to do.
"""

import re
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...planner.errors import PlannerError
from . import programs, streams
from .processes import Process
from .terminal import terminal_of
from .trees import Branch

# Hermes and the proxy write this line, in local time, just before they start a server.
_START_NOTE = re.compile(rb"===== \[([\d :-]{19})\] ")
_LONGEST_START_S = 10


class Strays:
    def __init__(self, home: Path) -> None:
        self._home = home

    def reason_to_spare(self, stray: Branch) -> str | None:
        head = stray.head
        watched = programs.watched_parent(head.argv)
        if watched is not None:
            return f"the program that started it, pid {watched}, is alive" if watched == head.parent else None
        if _may_have_a_client(stray):
            return "another program may still be using it"
        occupation = _occupation(stray)
        has_channels = streams.is_channel(head, 0) and streams.is_channel(head, 1)
        is_helper = has_channels and _was_detached_later(head)
        if has_channels and not is_helper:
            if occupation and not self._is_named_like_one(stray):
                return f"it {occupation}, and is not known as an MCP server"
            return None
        if occupation:
            return f"it {occupation}, and is not connected like an MCP server"
        # A server that has no socket can only have been serving its standard streams, so a vaguer name will do.
        if "server" in programs.name_parts(head.argv) or self._is_named_like_one(stray):
            return None
        if is_helper:
            return "it was detached when no server was starting, and is not named like an MCP server"
        return "it writes to the MCP log, but is neither connected nor named like an MCP server"

    def _is_named_like_one(self, stray: Branch) -> bool:
        return "mcp" in programs.name_parts(stray.head.argv) or any(
            programs.is_run_of(process.argv, command) for process in stray.processes for command in self._configured
        )

    @cached_property
    def _configured(self) -> list[list[str]]:
        # Parsing YAML is slow and seldom needed. Without it there is only less evidence.
        with suppress(ImportError, PlannerError, OSError):
            from ..proxy.config_file import ConfigFile, as_stdio

            return [
                [str(word) for word in (entry["command"], *(entry.get("args") or []))]
                for entry in map(as_stdio, ConfigFile(self._home).servers.values())
                if entry.get("command") and isinstance(entry.get("args") or [], list)
            ]
        return []


def _may_have_a_client(stray: Branch) -> bool:
    head = stray.head
    if streams.is_channel(head, 0):
        return not streams.is_abandoned(head, 0)
    # A wrapper such as the proxy's guard hands its input down, and closes its own copy.
    others = [(head, 1), *((process, 0) for process in stray.processes[1:])]
    return bool(terminal_of(head)) or any(streams.is_channel(*end) and not streams.is_abandoned(*end) for end in others)


def _was_detached_later(head: Process) -> bool:
    """Whether the log shows that it got its streams from a server, since nobody was starting one when it began."""
    if head.session != head.pid:
        return False
    began = head.started
    earliest, latest = (time.strftime("%F %T", time.localtime(at)) for at in (began - _LONGEST_START_S, began + 1))
    notes = _start_notes(head)
    reaches_back = any(note < earliest for note in notes)
    return reaches_back and not any(earliest <= note <= latest for note in notes)


def _start_notes(process: Process) -> list[str]:
    # Through the descriptor, the log can be read even after it was rotated away.
    with suppress(OSError), open(process.path("fd/2"), "rb") as log:
        return [note[1].decode() for note in map(_START_NOTE.match, log) if note]
    return []


def _occupation(stray: Branch) -> str | None:
    if streams.has_outside_socket(stray.processes):
        return "has a socket of its own"
    return "is writing a file" if any(map(streams.is_writing_a_file, stray.processes)) else None
