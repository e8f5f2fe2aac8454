"""A tool call, whoever makes it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Arguments = Mapping[str, Any]
"""A tool's arguments by name. Each tool has its own, so they are checked where they are used."""


class Call(NamedTuple):
    tool: str
    arguments: Arguments
    id: str = ""
    round: int = 0
    """Which response of its turn asked for it, from 1."""
    result: str | None = None
    """As Hermes gave it to the model. None until there is one."""

    @property
    def path(self) -> str:
        return str(self.arguments.get("path", "."))

    @property
    def command(self) -> str:
        """Empty for any tool but the terminal."""
        return str(self.arguments.get("command", "")) if self.tool == "terminal" else ""
