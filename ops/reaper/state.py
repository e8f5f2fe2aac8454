"""The reaper's own files: its schedule, its last run, and the lock that keeps runs apart."""

import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively
from ...execution.storage.state_files import load_state, save_state

PERIOD_MINUTES = 10

Name = Literal["schedule", "last-run"]


def path_of(home: Path, name: Name) -> Path:
    return data_folder(home) / f"reap-{name}.json"


def load(home: Path, name: Name) -> dict[str, Any] | None:
    writer = "`reap --install-cron`" if name == "schedule" else "`reap --apply`"
    return load_state(path_of(home, name), _timed, f"{writer} writes it anew")


def save(home: Path, name: Name, **fields: Any) -> None:
    save_state(path_of(home, name), {"time": time.time(), **fields})


def only_run(home: Path) -> AbstractContextManager[None]:
    refusal = "another `reap` is at work on this home; try again when it is done"
    return exclusively(data_folder(home) / "reap.lock", refusal)


def _timed(**fields: Any) -> dict[str, Any]:
    return fields | {"time": float(fields["time"])}
