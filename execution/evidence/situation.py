"""Everything about one turn that is fixed before planning."""

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar, cast
from zoneinfo import ZoneInfo

from ...planner.evidence import Request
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

    def local_time(self) -> str:
        """The time in the agent's zone, for a worker, which cannot open a zone's file."""
        return datetime.now().astimezone(_zone(self.host.timezone)).strftime("%A %Y-%m-%d %H:%M:%S %Z (UTC%z)")

    def look(self, key: Hashable, look: Callable[[], Seen]) -> Seen:
        """Calls `look` to see the disk. With a snapshot, it does so only once for each key."""
        return look() if self.snapshot is None else cast(Seen, self.snapshot.obtain((self.request.cwd, key), look))

    def absolute(self, path: str) -> str:
        """A path as the agent's tools would take it, with links and `..` left in."""
        return anchor(path, self.request.cwd, self.request.home)

    def resolve(self, path: str) -> str:
        return os.path.realpath(self.absolute(path))


def anchor(path: str, cwd: str, tilde: str) -> str:
    return tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.join(cwd, path)


def day_of(timezone: str, time: float | None = None) -> date:
    """The date in the zone that Hermes tells the model the date in, by default today's."""
    return (datetime.now(_zone(timezone)) if time is None else datetime.fromtimestamp(time, _zone(timezone))).date()


def _zone(name: str) -> ZoneInfo | None:
    """The time zone of that name. Like Hermes, it passes over a bad name."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None
