"""Tells work in progress from work whose process died. The kernel drops a lock with its holder; a pid gets reused."""

import os
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..storage.home import make_private
from ..storage.locking import claimed, is_held, locked


def claim(folder: Path, id: str) -> AbstractContextManager[bool]:
    """Whether this process now holds the action or order. It never waits."""
    return claimed(make_private(folder) / "locks" / id)


def is_claimed(folder: Path, id: str) -> bool:
    return is_held(folder / "locks" / id)


def editing(folder: Path) -> AbstractContextManager[None]:
    """Approved edits take turns: two at once could each write a file back without the other's change."""
    return locked(make_private(folder) / "locks" / "edits")


def asking(folder: Path, conversation: str) -> AbstractContextManager[None]:
    """A conversation's person is asked one thing at a time, since a button does not say what it answers."""
    return locked(_of_conversation(folder, "asking", conversation))


def working(folder: Path, conversation: str) -> AbstractContextManager[None]:
    """The calls of an approved task take turns, so that each change to its files has one author."""
    return locked(_of_conversation(folder, "working", conversation))


@contextmanager
def deciding(folder: Path, conversation: str) -> Iterator[None]:
    """The conversation goes on only when all that one command approved has run. It keeps no other command waiting."""
    mark = Path(f"{_of_conversation(folder, 'deciding', conversation)}-{os.getpid()}")
    with claimed(mark, wait_s=1):
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


def is_being_decided(folder: Path, conversation: str) -> bool:
    start = _of_conversation(folder, "deciding", conversation)
    return any(map(is_held, start.parent.glob(f"{start.name}-*")))


def _of_conversation(folder: Path, purpose: str, conversation: str) -> Path:
    """Conversations never end, so their locks cannot be removed. They share a few thousand names instead."""
    return make_private(folder) / "locks" / f"{purpose}-{zlib.crc32(conversation.encode()) % 4_096}"


def forget(folder: Path, id: str) -> None:
    """Only for work that is over: two processes could otherwise lock two files of one name."""
    (folder / "locks" / id).unlink(missing_ok=True)
