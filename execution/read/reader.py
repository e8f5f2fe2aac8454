"""The record of a read capability: all that the layer knows about it. Standard library only, like its base."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ...planner.calls import Arguments
from ...planner.capabilities.record import Capability, Locate
from ..sandbox.protocol import Access, Finding, Supplies

if TYPE_CHECKING:
    from ...planner.evidence import Evidence, Request
    from ..evidence.situation import Situation

_PACKAGE = __name__.removesuffix("execution.read.reader")


class AgentUse(NamedTuple):
    """One call of the agent's, or one program of a shell command that only looks."""

    tool: str
    arguments: Arguments
    words: Sequence[str] = ()
    """The program and its arguments, unquoted."""
    folder: str = "."
    """Where the program runs, after any `cd` in the same command."""

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    @property
    def paths(self) -> list[str]:
        """The files that a call reads. Of a program, each word that may be one."""
        if self.tool in ("read_file", "search_files"):
            return [str(self.arguments.get("path", "."))]
        shows_files = self.program in ("cat", "egrep", "grep", "head", "less", "rg", "tac", "tail")
        words = [word for word in self.words[1:] if shows_files and not word.startswith("-")]
        return [word if word.startswith("~") else os.path.normpath(os.path.join(self.folder, word)) for word in words]


def same(*names: str) -> Callable[[Arguments, Arguments, Locate], bool]:
    """A `matches` that goes by these arguments."""
    return lambda planned, actual, locate: all(planned.get(name) == actual.get(name) for name in names)


def as_shell_output(arguments: Arguments, finding: Finding) -> object:
    return {"output": finding.text, "exit_code": 0, "error": None}


def _as_snippets(arguments: Arguments, finding: Finding) -> object:
    return {"success": True, "results": [{"snippet": passage.text} for passage in finding.passages]}


@dataclass(frozen=True, kw_only=True)
class Reader(Capability):
    """A capability that the layer can run. An argument named `path` is judged by policy, and arrives resolved."""

    effect: Literal["read"] = "read"
    function: str | Callable[[dict[str, Any], Access], Finding]
    """A module's function, or `module:function`. The worker imports it, and calls it with the arguments."""
    wanted: Callable[[Request, Evidence], Iterable[Arguments]] | None = None
    """The arguments of each read that a request calls for. None leaves the planning to a strategy."""
    starting_rung: Literal["shadow", "rehearse", "brief"] = "shadow"
    """Only the built-ins' counts: a capability from another package starts at `shadow`, whatever it asks for."""
    flag: str | None = None
    """A flag that it needs beside READ."""
    tool: str = "read_file"
    """The tool that the session must have, so that it could have read the same itself."""
    tool_result: Callable[[Arguments, Finding], object] = _as_snippets
    """A finding as that tool would show it, which is what the operator's guards are given."""
    tool_arguments: Callable[[Arguments, Finding], Arguments] | None = None
    """The call of that tool which the guards are asked about, where its arguments are not the read's own."""
    covers: Callable[[AgentUse], Iterable[Arguments]] = lambda use: ()
    """The arguments of each read that gives what a call of the agent's gives, such as `df -h` in its shell."""
    searches: bool = False
    """It looks below `path`, so that may be a folder above the roots, and is the session's directory by default."""
    obstacle: Callable[[Situation], str | None] = lambda situation: None
    """Why it must stay at `shadow` in this turn, if it must."""
    supply: Callable[[Situation, float, Arguments], Supplies] = lambda situation, seconds_left, arguments: Supplies()
    """Called in the parent, just before a task runs. It may raise `Skip`."""

    def is_open_under(self, flags: Sequence[str]) -> bool:
        return not self.flag or self.flag in flags

    @property
    def import_name(self) -> str:
        """The function's name for the worker, which loads this package as `hermes_planner` whatever Hermes calls it."""
        if isinstance(self.function, str):
            return self.function
        module = self.function.__module__
        own = "hermes_planner." + module.removeprefix(_PACKAGE) if module.startswith(_PACKAGE) else module
        return f"{own}:{self.function.__qualname__}"
