"""The indexer's process. The kernel lets it read the vault, write the index's folder, and nothing else.

It prints a JSON line for each event, and last either a `result` or an `error`.
"""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from ...sandbox import confine
from ...sandbox.worker import die_with_parent
from ..meaning.files import stamp_of
from ..vault import Vault
from . import last_run
from .last_run import LastRun
from .updating import Update, update, verify


def main(vault: Mapping[str, Any], must_confine: bool, lifeline: int | None, only: Sequence[str]) -> None:
    """With a `lifeline`, someone is waiting: it takes its turn after another indexer, and ends with its parent."""
    notes = Vault(**vault)
    os.umask(0o077)
    if lifeline is not None:
        die_with_parent(lifeline)
    if not take_lock(notes.index_folder, wait=lifeline is not None):
        return
    try:
        restrict(notes, must_confine)
        done = _update_or_rebuild(notes, only, in_background=lifeline is None)
    except (OSError, sqlite3.Error) as error:
        problem = f"the notes could not be indexed: {error}; check the vault, and the disk of {notes.index_folder}"
        _record(notes, LastRun(notes.root, time.time(), error=problem))
        say(error=problem)
        return
    if only:  # A look at a few notes does not put off the next look at all of them.
        run = LastRun.load(notes)
    else:
        first_skipped = done.skipped[: last_run.MAX_SKIPPED]
        run = LastRun(notes.root, time.time(), done.scan_s, skipped=len(done.skipped), first_skipped=first_skipped)
    if run:
        _record(notes, replace(run, notes=done.notes, index_stamp=stamp_of(notes.index_file)))
    say(result={name: value for name, value in vars(done).items() if name != "scan_s"})


def restrict(vault: Vault, must_confine: bool) -> None:
    vault.preload()
    confine.prepare(confine.Extras(writable=vault.index_folder))([vault.root], must_confine)


def take_lock(path: str, wait: bool) -> bool:
    """The kernel frees it when this process ends. Not filelock, whose import would slow every turn that waits here."""
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if not wait:
            return False
        say(waiting=True)
        fcntl.flock(folder, fcntl.LOCK_EX)
    return True


def _update_or_rebuild(vault: Vault, only: Sequence[str], in_background: bool) -> Update:
    def progress(done: int, total: int) -> None:
        say(done=done, total=total)
        if in_background and done < total:  # A long run gives way to the agent.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, 0, confine.LOW_PRIORITY)

    try:
        # An update reads few of the file's pages. Checking all is slow, so it waits for a reason.
        last = LastRun.load(vault)
        if stamp_of(vault.index_file) != (last.index_stamp if last else ""):
            verify(vault)
        return update(vault, progress, only)
    except sqlite3.DatabaseError as error:
        # Python's own complaint about garbled text has no name.
        cause = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if isinstance(error, sqlite3.OperationalError) and cause != "SQLITE_ERROR":
            raise  # A full disk or a lock is no fault of the file's.
    # The index holds nothing that the vault does not.
    for suffix in ("-journal", ""):
        with suppress(FileNotFoundError):
            os.unlink(vault.index_file + suffix)
    return update(vault, progress, ())


def _record(vault: Vault, run: LastRun) -> None:
    replace_record(f"{vault.index_folder}/{last_run.FILE}", {"version": last_run.VERSION, **asdict(run)})


def replace_record(file: str, fields: Mapping[str, Any]) -> None:
    """Not `replace_file`, nor mode "w": confinement refuses both `fchmod` and opening with truncation."""
    with suppress(OSError):  # On a full disk the next run merely comes sooner.
        with open(os.open(f"{file}.new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as draft:
            draft.write(json.dumps(fields).encode())
            draft.truncate()
        os.replace(f"{file}.new", file)


def say(**event: Any) -> None:
    print(json.dumps(event), flush=True)
