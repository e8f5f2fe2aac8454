"""Everything about one turn that is fixed before planning."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from ...planner.request import Request
from ...policy.authority.scope import Scope
from ...policy.settings.config import Settings
from ..host import Host
from ..storage.recent import Recent
from .history import Conversation

Seen = TypeVar("Seen")


@dataclass(frozen=True, kw_only=True)
class Situation:
    request: Request
    conversation: Conversation
    """What came before this request."""
    home: Path
    """Hermes's home."""
    settings: Settings
    scope: Scope
    host: Host
    flags: tuple[str, ...]
    """The flags in force."""
    snapshot: Recent[Any] | None = None
    """Set where the files count as unchanging, as in a replay, so that each is looked at once for all turns."""

    @property
    def loaded_skills(self) -> frozenset[str]:
        return self.host.loaded_skills | self.conversation.skills

    @property
    def must_confine(self) -> bool:
        return not self.settings.allow_unconfined_reads

    def look(self, key: Hashable, look: Callable[[], Seen]) -> Seen:
        """What `look` finds on the disk."""
        return look() if self.snapshot is None else cast(Seen, self.snapshot.obtain((self.request.cwd, key), look))

    def absolute(self, path: str) -> str:
        """A path as the agent's tools would take it, with links and `..` left in."""
        return anchor(path, self.request.cwd, self.request.home)

    def resolve(self, path: str) -> str:
        return os.path.realpath(self.absolute(path))


def anchor(path: str, cwd: str, tilde: str) -> str:
    return tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.join(cwd, path)
