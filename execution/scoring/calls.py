"""The agent's actual tool calls, reduced to what a receipt may hold."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from ...planner.calls import Arguments, Call
from ...planner.capabilities.record import Capability
from ...planner.capabilities.tool_names import KNOWN_READS, capability_of
from ...planner.intent.shell import conduct
from ...planner.intent.shell_syntax import parse
from ...policy.secrets.redaction import redacted_head
from ..read.catalog import BUILT_IN_READERS, CAPABILITIES
from ..read.reader import AgentUse
from ..receipts.receipt import RecordedCall

MAX_VALUE_CHARS = 300
# An ellipsis marks a command that was cut to its program, and `cat …` may well have been a write.
_LOOKING = re.compile(r"(?:cat|ls|tree) [^;&|<>$`\n…]*|ls|tree")
# Hermes takes these older names too.
_TARGETS = {"grep": "content", "find": "files"}
_PROGRAM = re.compile(r"[\w./-]+(?=\s|$)")
MAX_READS = 12
# After a read, or between two, these only shape its output.
_SHAPING = frozenset(
    {"awk", "cut", "echo", "egrep", "grep", "head", "printf", "sed", "sort", "tail", "tr", "true", "uniq", "wc"}
)
_FILE = re.compile(r"[~/].*|[\w./-]+\.[A-Za-z]\w{0,4}")
_HOMES = {r"\$\{?HERMES_HOME\b\}?": "~/.hermes", r"\$\{?HOME\b\}?": "~"}


def recorded_call(call: Call, status: str = "ok") -> RecordedCall:
    tool, arguments = capability_of(call.tool), call.arguments
    kept = {name: arguments.get(name) for name in CAPABILITIES.get(tool, Capability).recorded}
    only_looks = tool == "cronjob" and arguments.get("action") == "list"
    if tool == "terminal":
        command = str(arguments.get("command", "")).strip()
        kept, only_looks = {"command": _outline(command)}, conduct(command).effect == "read"
    if tool == "search_files":
        kept["target"] = _TARGETS.get(str(kept["target"]), kept["target"])
    found, does_more = _covering_reads(tool, arguments) if only_looks or tool in KNOWN_READS else ([], False)
    return RecordedCall(
        tool=tool,
        arguments=_plain(kept),
        round=call.round,
        status=status,
        only_looks=only_looks,
        reads=tuple(Call(read.tool, _plain(read.arguments)) for read in found),
        does_more=does_more,
    )


def may_write(call: RecordedCall) -> bool:
    return not (call.only_looks or call.tool in KNOWN_READS or call.tool in BUILT_IN_READERS)


def as_reads(call: RecordedCall) -> list[RecordedCall]:
    """The call as the layer's own reads that give the same, and as itself for whatever else it does."""
    reads = [*call.reads] or _as_file_tools(call)
    reads += [Call(call.tool, call.arguments)] * (call.does_more or not reads)
    bare = {"reads": (), "does_more": False}
    return [call.model_copy(update={"tool": read.tool, "arguments": read.arguments, **bare}) for read in reads]


def _as_file_tools(call: RecordedCall) -> list[Call]:
    """`cat` and `ls` as the file tools that do the same."""
    command = str(call.arguments.get("command", ""))
    if call.tool != "terminal" or not _LOOKING.fullmatch(command):
        return []
    try:
        program, *words = shlex.split(command)
    except ValueError:
        return []
    paths = [word for word in words if not word.startswith("-")]
    if program == "cat":
        return [Call("read_file", {"path": path}) for path in paths]
    depth = {} if program == "tree" or any(re.fullmatch(r"-\w*R\w*", word) for word in words) else {"depth": 1}
    return [Call("search_files", {"pattern": "*", "target": "files", "path": path, **depth}) for path in paths or ["."]]


def _covering_reads(tool: str, arguments: Arguments) -> tuple[list[Call], bool]:
    """The layer's reads that give what a harmless call gave, and whether the call does more than they do."""
    reads: list[Call] = []
    does_more = False
    for use in _programs(str(arguments.get("command", ""))) if tool == "terminal" else [AgentUse(tool, arguments)]:
        found = [Call(name, given) for name, reader in BUILT_IN_READERS.items() for given in reader.covers(use)]
        reads += [read for read in found if read not in reads]
        does_more |= not found and (use.program not in _SHAPING or any(map(_FILE.fullmatch, use.words[1:])))
    return reads[:MAX_READS], bool(reads) and (does_more or len(reads) > MAX_READS)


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


def _plain(arguments: Mapping[str, object]) -> dict[str, str | int]:
    return {
        name: _cut(value) if isinstance(value, str) else value
        for name, value in arguments.items()
        if isinstance(value, str | int)
    }


def _cut(value: str) -> str:
    """Shortens a value, masking it first, since half of a secret could not be recognised later."""
    return value if len(value) <= MAX_VALUE_CHARS else redacted_head(value, MAX_VALUE_CHARS)


def _outline(command: str) -> str:
    """Cuts a command to its program, unless it is a plain look. A command can hold a whole file."""
    if _LOOKING.fullmatch(command):
        return command
    program = _PROGRAM.match(command)
    return command if program and program[0] == command else f"{program[0] if program else ''} …".strip()
