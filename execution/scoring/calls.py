"""The agent's actual tool calls, reduced to what a receipt may hold."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, Self

from ...planner.capabilities.record import Capability
from ...planner.capabilities.tool_names import KNOWN_READS, capability_of
from ...planner.intent.shell import conduct
from ...policy.secrets.redaction import redacted_head
from ..read.catalog import BUILT_IN_READERS, CAPABILITIES
from ..receipts.receipt import CoveringRead, RecordedCall
from .covering import covering_reads

MAX_VALUE_CHARS = 300
# An ellipsis marks a command that was cut to its program, and `cat …` may well have been a write.
_LOOKING = re.compile(r"(?:cat|ls|tree) [^;&|<>$`\n…]*|ls|tree")
# Hermes takes these older names too.
_TARGETS = {"grep": "content", "find": "files"}
_PROGRAM = re.compile(r"[\w./-]+(?=\s|$)")


class AgentCall(RecordedCall):
    @classmethod
    def of(cls, tool: str, arguments: Mapping[str, Any], round: int, status: str = "ok") -> Self:
        tool = capability_of(tool)
        kept = {name: arguments.get(name) for name in CAPABILITIES.get(tool, Capability).recorded}
        only_looks = tool == "cronjob" and arguments.get("action") == "list"
        if tool == "terminal":
            command = str(arguments.get("command", "")).strip()
            kept, only_looks = {"command": _outline(command)}, conduct(command).effect == "read"
        if tool == "search_files":
            kept["target"] = _TARGETS.get(str(kept["target"]), kept["target"])
        found, does_more = covering_reads(tool, arguments) if only_looks or tool in KNOWN_READS else ([], False)
        reads = tuple(CoveringRead(capability=name, arguments=_plain(given)) for name, given in found)
        return cls(
            tool=tool,
            arguments=_plain(kept),
            round=round,
            status=status,
            only_looks=only_looks,
            reads=reads,
            does_more=does_more,
        )

    @property
    def may_write(self) -> bool:
        return not (self.only_looks or self.tool in KNOWN_READS or self.tool in BUILT_IN_READERS)

    def as_reads(self) -> list[Self]:
        """The call as the layer's own reads that give the same, and as itself for whatever else it does."""
        if not self.reads:
            return self.as_file_tools()
        rest = [self.model_copy(update={"reads": (), "does_more": False})] if self.does_more else []
        return [*(self._as(read.capability, **read.arguments) for read in self.reads), *rest]

    def as_file_tools(self) -> list[Self]:
        """`cat` and `ls` as the file tools that do the same; any other call as it is."""
        command = str(self.arguments.get("command", ""))
        if self.tool != "terminal" or not _LOOKING.fullmatch(command):
            return [self]
        try:
            program, *words = shlex.split(command)
        except ValueError:
            return [self]
        paths = [word for word in words if not word.startswith("-")]
        if program == "cat":
            return [self._as("read_file", path=path) for path in paths] or [self]
        depth = {} if program == "tree" or any(re.fullmatch(r"-\w*R\w*", word) for word in words) else {"depth": 1}
        return [self._as("search_files", pattern="*", target="files", path=path, **depth) for path in paths or ["."]]

    def _as(self, tool: str, **arguments: str | int) -> Self:
        return self.model_copy(update={"tool": tool, "arguments": arguments, "reads": (), "does_more": False})


def _plain(arguments: Mapping[str, object]) -> dict[str, str | int]:
    return {
        name: _cut(value) if isinstance(value, str) else value
        for name, value in arguments.items()
        if isinstance(value, str | int)
    }


def _cut(value: str) -> str:
    """A receipt is redacted as a whole, but could not recognise half of a secret."""
    return value if len(value) <= MAX_VALUE_CHARS else redacted_head(value, MAX_VALUE_CHARS)


def _outline(command: str) -> str:
    """A command can hold a whole file, so all but a plain look is cut to its program."""
    if _LOOKING.fullmatch(command):
        return command
    program = _PROGRAM.match(command)
    return command if program and program[0] == command else f"{program[0] if program else ''} …".strip()
