"""The one record of what a task can do. Standard library only, since a reader's module is loaded in the worker too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..calls import Arguments

Effect = Literal["read", "network", "write", "think"]
Risk = Literal["outward", "destructive"]
Locate = Callable[[str], str]
"""Makes two spellings of a path equal."""


def same_path(planned: Arguments, actual: Arguments, locate: Locate) -> bool:
    """Whether a task and a call name one path. A task that leaves its path open fits any."""
    wanted, used = planned.get("path"), actual.get("path")
    return not isinstance(wanted, str) or (isinstance(used, str) and locate(wanted) == locate(used))


@dataclass(frozen=True, kw_only=True)
class Capability:
    name: str
    """Hermes's name for the tool, where it has one."""
    effect: Effect | None
    """None where the effect follows the request's intent, as a shell command's does."""
    arguments: type
    """A `Record`, or a dataclass whose fields keep pydantic's limits in their `metadata`."""
    stands_for: tuple[str, ...] | None = None
    """The agent's tools that do the same job. By default, the tool of its own name."""
    matches: Callable[[Arguments, Arguments, Locate], bool] = lambda planned, actual, locate: True
    """Whether a task foresaw a call of one of those tools, by the arguments of both."""
    recorded: tuple[str, ...] = ("path", "action")
    """The arguments that a receipt keeps of a call of the tool of this name. Any other might hold a file's text."""

    @property
    def agent_tools(self) -> tuple[str, ...]:
        return (self.name,) if self.stands_for is None else self.stands_for
