"""Lets processes take turns. The kernel frees a lock when its holder dies, so one that was killed blocks nobody."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ...planner.errors import Refusal
from .home import make_private

# Whoever only checks whether a lock is held takes it for an instant.
_PATIENCE_S = 0.5


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits for as long as it takes."""
    with _lock_file(path) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def claimed(path: Path) -> Iterator[bool]:
    """Whether this process now holds the lock. It never waits."""
    with _lock_file(path) as lock:
        yield try_lock(lock.fileno())


@contextmanager
def exclusively(path: Path, otherwise: str) -> Iterator[None]:
    """Holds the lock or refuses."""
    give_up = time.monotonic() + _PATIENCE_S
    with _lock_file(path) as lock:
        while not try_lock(lock.fileno()):
            if time.monotonic() > give_up:
                raise Refusal(otherwise)
            time.sleep(0.025)
        yield


def is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open() as lock:
        return not try_lock(lock.fileno(), fcntl.LOCK_SH)
    return False


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_file(path: Path) -> IO[str]:
    make_private(path.parent)
    return open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w")
