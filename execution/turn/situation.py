"""Everything about one turn that is fixed before planning."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...planner.request import Request
from ...policy.authority.scope import Scope
from ...policy.settings.config import Settings
from ..host import Host

Message = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Situation:
    request: Request
    history: Sequence[Message]
    """OpenAI-style messages before this request."""
    home: Path
    """Hermes's home."""
    settings: Settings
    scope: Scope
    host: Host
    flags: tuple[str, ...]
    """The flags in force."""

    def absolute(self, path: str) -> str:
        """A path as the agent's tools would take it, with links and `..` left in."""
        return anchor(path, self.request.cwd, self.request.home)

    def resolve(self, path: str) -> str:
        return os.path.realpath(self.absolute(path))


def anchor(path: str, cwd: str, tilde: str) -> str:
    return tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.join(cwd, path)
