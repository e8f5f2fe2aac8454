"""How a read capability is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from socket import socket
from typing import Any

from ...planner.records import Record
from ..turn.situation import Situation


@dataclass(frozen=True)
class Supplies:
    """What a confined reader cannot get for itself."""

    facts: dict[str, Any] = field(default_factory=dict)
    connection: socket | None = None


@dataclass(frozen=True, kw_only=True)
class Reader:
    name: str
    """The capability."""
    arguments: type[Record]
    """Its typed arguments. One named `path` is judged by policy and arrives resolved."""
    function: str
    """`module:function`, imported in the worker and called there with the arguments and an `Access`."""
    tool: str = "read_file"
    """The tool that the session must have, so that it could have read the same itself."""
    sources: Callable[[Situation], Sequence[str]] = lambda situation: situation.scope.roots
    """What the kernel lets its worker read."""
    obstacle: Callable[[Situation], str | None] = lambda situation: None
    """Why it must stay at `shadow` in this turn, if it must."""
    supply: Callable[[Situation, float], Supplies] = lambda situation, seconds_left: Supplies()
    """Called in the parent, just before a task runs. It may raise `Skip`."""
