"""The small versioned JSON files and the locks of the reaper and the proxy. `status` reads them, so no pydantic."""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from ..execution.atomic import replace_file
from ..execution.home import make_private
from ..planner.errors import PlannerError, Refusal

_VERSION = 1
# Whoever only checks whether a lock is held takes it for an instant.
_PATIENCE_S = 0.5

_Record = TypeVar("_Record")


def save_state(path: Path, fields: dict[str, Any]) -> None:
    make_private(path.parent)
    replace_file(path, json.dumps({"version": _VERSION, **fields}))


def load_state(path: Path, build: Callable[..., _Record], remedy: str) -> _Record | None:
    """`build` is called with the stored fields as keywords, `version` among them. None if there is no such file."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] > _VERSION:
            raise PlannerError(f"{path} is from a newer release; upgrade hermes-planner")
        return build(**fields)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise PlannerError(f"cannot read {path}: {error}; {remedy}") from error


@contextmanager
def exclusively(path: Path, otherwise: str) -> Iterator[None]:
    """Holds the lock or refuses. The kernel drops it with its holder, so one that was killed blocks nobody."""
    make_private(path.parent)
    give_up = time.monotonic() + _PATIENCE_S
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        while not _try_lock(lock.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > give_up:
                raise Refusal(otherwise)
            time.sleep(0.025)
        yield


def is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open() as lock:
        return not _try_lock(lock.fileno(), fcntl.LOCK_SH)
    return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
