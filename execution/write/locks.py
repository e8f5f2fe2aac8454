"""Tells work in progress from work whose process died. The kernel drops a lock with its holder; a pid gets reused."""

from contextlib import AbstractContextManager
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


def forget(folder: Path, id: str) -> None:
    """Only for work that is over: two processes could otherwise lock two files of one name."""
    (folder / "locks" / id).unlink(missing_ok=True)
