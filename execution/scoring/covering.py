"""Finds the layer's reads that give what a call of the agent's gave, by asking each reader's `covers`."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...planner.capabilities.record import Arguments
from ...planner.intent.shell_syntax import parse
from ..read.catalog import BUILT_IN_READERS
from ..read.reader import AgentUse

MAX_READS = 12
# After a read, or between two, these only shape its output.
_SHAPING = frozenset(
    {"awk", "cut", "echo", "egrep", "grep", "head", "printf", "sed", "sort", "tail", "tr", "true", "uniq", "wc"}
)
_FILE = re.compile(r"[~/].*|[\w./-]+\.[A-Za-z]\w{0,4}")
_HOMES = {r"\$\{?HERMES_HOME\b\}?": "~/.hermes", r"\$\{?HOME\b\}?": "~"}


class Coverage(NamedTuple):
    reads: list[tuple[str, Arguments]]
    """Each a capability and its arguments."""
    does_more: bool
    """The call also does something that none of them gives."""


def covering_reads(tool: str, arguments: Mapping[str, Any]) -> Coverage:
    """For a call that changes nothing."""
    reads: list[tuple[str, Arguments]] = []
    does_more = False
    for use in _programs(str(arguments.get("command", ""))) if tool == "terminal" else [AgentUse(tool, arguments)]:
        found = [(name, given) for name, reader in BUILT_IN_READERS.items() for given in reader.covers(use)]
        reads += [read for read in found if read not in reads]
        does_more |= not found and (use.program not in _SHAPING or any(map(_FILE.fullmatch, use.words[1:])))
    return Coverage(reads[:MAX_READS], bool(reads) and (does_more or len(reads) > MAX_READS))


def _programs(command: str) -> Iterator[AgentUse]:
    for variable, folder in _HOMES.items():
        command = re.sub(variable, folder, command)
    folder = "."
    for words in parse(command).commands:
        if words[:1] == ["cd"]:
            target = words[1] if words[1:] else "~"
            folder = target if target.startswith("~") else os.path.normpath(os.path.join(folder, target))
        else:
            yield AgentUse("terminal", {"command": command}, words[1:] if words[:1] == ["sudo"] else words, folder)
