"""Lets processes take turns. The kernel frees a lock when its holder dies, so one that was killed blocks nobody."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...planner.errors import Refusal
from .home import make_private

# Whoever only checks whether a lock is held takes it for an instant.
_PATIENCE_S = 0.5


@contextmanager
def claimed(path: Path, wait_s: float = 0) -> Iterator[bool]:
    """Tries to take a lock, and yields whether this process holds it. A negative `wait_s` has no limit."""
    from filelock import FileLock, Timeout  # Its import adds audit hooks, which a Hermes that only reads is spared.

    lock = FileLock(make_private(path.parent) / path.name, mode=0o600, thread_local=False)
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(lock.acquire(wait_s, poll_interval=0.01))
        yield lock.is_locked


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock, having waited for as long as it takes."""
    with claimed(path, wait_s=-1):
        yield


@contextmanager
def exclusively(path: Path, otherwise: str) -> Iterator[None]:
    """Holds the lock or refuses."""
    with claimed(path, _PATIENCE_S) as is_ours:
        if not is_ours:
            raise Refusal(otherwise)
        yield


def is_held(path: Path) -> bool:
    """Whether a lock is held. filelock would create the file, and two that ask would see each other as the holder."""
    try:
        with suppress(FileNotFoundError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
