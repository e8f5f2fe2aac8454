"""What a reader is given and what it returns. Standard library only, to keep the worker small."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from socket import socket
from typing import Any, NamedTuple

from ...policy.authority.scope import Scope


class Skip(Exception):
    """Raised by a reader that has nothing to give, with the reason. It is not a failure."""


class Passage(NamedTuple):
    text: str
    path: str | None = None
    """The absolute path that the text comes from or names. A later task's argument can refer to it."""


@dataclass(frozen=True)
class Finding:
    passages: tuple[Passage, ...]
    """Best first. The briefing joins them with newlines."""
    note: str = ""
    """What was left out. Empty means that this is the whole answer."""
    version: str = ""
    """For a file, the stamp that shows a later turn whether it has changed."""
    quotes: bool = True
    """False where the passages hold only names, and nothing from inside a file."""
    indivisible: bool = False
    """Its first lines alone would mislead, so a briefing holds all of it or none."""
    instructs: bool = False
    """It is a skill, which the model is to follow. All else is data."""

    @property
    def text(self) -> str:
        return "\n".join(passage.text for passage in self.passages)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(passage.path for passage in self.passages if passage.path))


@dataclass(frozen=True)
class Access:
    scope: Scope
    cwd: str
    session: str
    sources: Sequence[str]
    """What the kernel lets this worker read."""
    stop_at: float
    """On the monotonic clock. A long search returns what it has by then."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What the reader's `supply` sent along."""
    connection: int | None = None
    """The descriptor that its `supply` connected, for `os.read` and `os.write`. It is closed after the wave."""
    max_chars: int = 20_000
    """More text than this is of no use."""

    def out_of_time(self) -> bool:
        return time.monotonic() > self.stop_at


def stamp(size: int, changed_ns: int) -> str:
    """A file's version. It goes by the time of change, since `cp -p` and `rsync` put the time of modification back."""
    return f"{(changed_ns * 1_000_003 + size) % 0xFFFFFFFB:08x}"


class Supplies(NamedTuple):
    """What a confined reader cannot get for itself, and the parent grants or sends along."""

    facts: Mapping[str, object] = {}
    connection: socket | None = None
    sources: Sequence[str] | None = None
    """What the kernel lets its worker read. By default, the roots."""
    program: str | None = None
    """The one program that the kernel lets its worker start."""
