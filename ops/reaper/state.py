"""The reaper's own files: its schedule, its last run, and the lock that keeps runs apart."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ...execution.atomic import replace_file
from ...execution.home import data_folder, make_private
from ...planner.errors import PlannerError, Refusal

PERIOD_MINUTES = 10
_VERSION = 1

Name = Literal["schedule", "last-run"]


def path_of(home: Path, name: Name) -> Path:
    return data_folder(home) / f"reap-{name}.json"


def load(home: Path, name: Name) -> dict[str, Any] | None:
    path = path_of(home, name)
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != _VERSION:
            raise ValueError(f"format {record['version']} is not known to this release")
        return {**record, "time": float(record["time"])}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        remedy = "`reap --install-cron`" if name == "schedule" else "`reap --apply`"
        raise PlannerError(f"cannot read {path}: {error}; {remedy} writes it anew") from error


def save(home: Path, name: Name, **fields: Any) -> None:
    make_private(data_folder(home))
    replace_file(path_of(home, name), json.dumps({"version": _VERSION, "time": time.time(), **fields}))


@contextmanager
def only_run(home: Path) -> Iterator[None]:
    """The kernel drops the lock with its holder, so a run that was killed never blocks the next."""
    with open(os.open(make_private(data_folder(home)) / "reap.lock", os.O_CREAT | os.O_WRONLY, 0o600), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal("another `reap` is at work on this home; try again when it is done") from None
        yield
