"""Lets commands take turns at a check and the write that depends on it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .home import make_private


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The kernel frees the lock when its holder dies."""
    make_private(path.parent)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
