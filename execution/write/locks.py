"""Tells work in progress from work whose process died. The kernel drops a lock with its holder; a pid gets reused."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..home import make_private


@contextmanager
def claim(folder: Path, id: str) -> Iterator[bool]:
    """Whether this process now holds the action or order. It never waits."""
    path = make_private(make_private(folder) / "locks") / id
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_ours = False
        else:
            is_ours = True
        yield is_ours


def forget(folder: Path, id: str) -> None:
    """Only for work that is over: two processes could otherwise lock two files of one name."""
    (folder / "locks" / id).unlink(missing_ok=True)
