"""The record of a read capability: all that the layer knows about it. Standard library only, like its base."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from socket import socket
from typing import TYPE_CHECKING, Any, Literal

from ...planner.capabilities.record import Arguments, Capability
from ..sandbox.protocol import Access, Finding

if TYPE_CHECKING:
    from ...planner.evidence import Evidence
    from ...planner.request import Request
    from ..turn.situation import Situation

_PACKAGE = __name__.removesuffix("execution.read.reader")


@dataclass(frozen=True)
class Supplies:
    """What a confined reader cannot get for itself."""

    facts: dict[str, Any] = field(default_factory=dict)
    connection: socket | None = None


def _as_snippets(arguments: Arguments, finding: Finding) -> object:
    return {"success": True, "results": [{"snippet": passage.text} for passage in finding.passages]}


@dataclass(frozen=True, kw_only=True)
class Reader(Capability):
    """An argument named `path` is judged by policy, and arrives resolved."""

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
    searches: bool = False
    """It looks below `path`, so that may be a folder above the roots, and is the session's directory by default."""
    sources: Callable[[Situation], Sequence[str]] = lambda situation: situation.scope.roots
    """What the kernel lets its worker read."""
    obstacle: Callable[[Situation], str | None] = lambda situation: None
    """Why it must stay at `shadow` in this turn, if it must."""
    supply: Callable[[Situation, float], Supplies] = lambda situation, seconds_left: Supplies()
    """Called in the parent, just before a task runs. It may raise `Skip`."""

    def is_open_under(self, flags: Sequence[str]) -> bool:
        return not self.flag or self.flag in flags

    @property
    def import_name(self) -> str:
        """The worker loads this package as `hermes_planner`, whatever Hermes calls it."""
        if isinstance(self.function, str):
            return self.function
        module = self.function.__module__
        own = "hermes_planner." + module.removeprefix(_PACKAGE) if module.startswith(_PACKAGE) else module
        return f"{own}:{self.function.__qualname__}"
