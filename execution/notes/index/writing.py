"""What the indexer and the embedding process share. Each is confined to writing one folder, and holds its lock.

Each prints a line of JSON for every event, and last either a `result` or an `error`.
"""

import fcntl
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from ...sandbox import confine
from ...sandbox.worker import die_with_parent
from ..vault import LAST_RUN, LastRun, Vault, preload

LOCK_WAIT_S = 30

Result = TypeVar("Result")


def take_turn(folder: str, lifeline: int | None, wait: bool) -> bool:
    """Whether this process now holds the folder's lock. With a `lifeline` it ends when its parent does."""
    os.umask(0o077)
    if lifeline is not None:
        die_with_parent(lifeline)
    lock = os.open(folder, os.O_RDONLY)  # Not filelock, whose import would slow every turn that waits here.
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if not wait:
            return False
        say(waiting=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
    return True


def restrict(vault: Vault, folder: str, must_confine: bool) -> None:
    preload()
    confine.restrict([vault.root, vault.index_folder], must_confine, confine.Extras(writable=folder))


def give_way() -> None:
    """Leaves the processor to the agent."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, confine.LOW_PRIORITY)


def updated(
    file: str, schema: str, version: int, secure_delete: str, update: Callable[[sqlite3.Connection], Result]
) -> Result:
    """Updates a database. One that is damaged or has another format is made anew, since the vault has all it holds."""

    def attempt() -> Result:
        with closing(sqlite3.connect(file, timeout=LOCK_WAIT_S, isolation_level="IMMEDIATE")) as db, db:
            # Without spilling, readers are locked out only while a batch is committed.
            for setting in ("temp_store = MEMORY", "cache_spill = OFF", f"secure_delete = {secure_delete}"):
                db.execute(f"PRAGMA {setting}")
            if not (found := db.execute("PRAGMA user_version").fetchone()[0]):
                db.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT")
            elif found != version:
                raise sqlite3.DatabaseError(f"{file} has format {found}")
            return update(db)

    try:
        return attempt()
    except sqlite3.DatabaseError as error:
        # Python's own complaint about garbled text has no name.
        cause = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if isinstance(error, sqlite3.OperationalError) and cause != "SQLITE_ERROR":
            raise  # A full disk or a lock is no fault of the file's.
    for suffix in ("-journal", ""):
        with suppress(FileNotFoundError):
            os.unlink(file + suffix)
    return attempt()


def finish(folder: str, run: LastRun, result: object = None) -> None:
    """Records the run and reports its end. Not through `state_files`: confinement refuses `fchmod` and truncation."""
    with suppress(OSError):  # On a full disk the next run merely comes sooner.
        with open(os.open(f"{folder}/{LAST_RUN}.new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as draft:
            draft.write(json.dumps(run._asdict()).encode())
            draft.truncate()
        os.replace(f"{folder}/{LAST_RUN}.new", f"{folder}/{LAST_RUN}")
    say(error=run.error) if result is None else say(result=result)


def say(**event: object) -> None:
    print(json.dumps(event), flush=True)
