"""Keeps the undo store under its ceiling, and free of old copies and of credential files."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress

from ....policy.authority.workspace import NEVER_COPIED
from ...storage.locking import locked
from ..confinement.copies import CREDENTIAL, walk
from .journal import SPARE_BYTES, DamagedEntry, Journal, JournalEntry
from .versions import CannotSave, Snapshot

_DAY_S = 86_400
FULL = "raise `max_saved_mb` or lower `undo_days` under [writes] in config.toml"


def prune(journal: Journal, now: float, needs_room: bool = False) -> None:
    """Removes old copies once a day. A store that an earlier release left is cleared and counted at once."""
    marker, is_counted = journal.folder / "pruned", journal.size() is not None
    is_due = journal.settings and not (marker.exists() and marker.stat().st_mtime > now - _DAY_S)
    if not (journal.contents.exists() and (is_due or needs_room or not is_counted)):
        return
    with locked(journal.folder / "lock"):
        since = now - journal.settings.undo_days * _DAY_S if journal.settings else 0
        # A folder's latest snapshot only makes the next one quicker.
        for path in (*journal.entries.glob("*"), *journal.set_aside.glob("*"), *journal.snapshots.glob("*")):
            is_spare = path.parent == journal.snapshots and (needs_room or path.suffix != ".db")
            with suppress(FileNotFoundError):
                if is_spare or path.stat().st_mtime < since:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        if not is_counted:
            _forget_credentials(journal)
        journal.set_size(_remove_unneeded(journal))
        marker.touch()


def make_room(journal: Journal, size: int) -> None:
    """Makes room for a workspace of this size, or raises `CannotSave`."""
    if size > journal.ceiling:
        raise CannotSave(f"{size >> 20:,} MB is more than `max_saved_mb` in config.toml, {journal.ceiling >> 20:,}")
    prune(journal, time.time())
    if (journal.size() or 0) + size > journal.ceiling:
        prune(journal, time.time(), needs_room=True)
    if (used := journal.size() or 0) + size > journal.ceiling:
        figures = f"it holds {used >> 20:,} of {journal.ceiling >> 20:,} MB, and the folder has {size >> 20:,}"
        raise CannotSave(f"the undo store is full ({figures}); {FULL}")
    if size + SPARE_BYTES > shutil.disk_usage(journal.folder.parent).free:
        raise CannotSave(f"the disk that holds {journal.folder} is too full")


def _entries(journal: Journal) -> Iterator[JournalEntry]:
    for action in journal.actions():
        with suppress(DamagedEntry):
            yield from filter(None, [journal.read(action)])


def _forget_credentials(journal: Journal) -> None:
    """Takes credential files out of the entries of earlier releases, so that their copies are removed."""
    is_credential = re.compile(NEVER_COPIED).search
    shutil.rmtree(journal.folder / "drafts", ignore_errors=True)
    for path, _ in walk(str(journal.set_aside)):
        if is_credential(path) and os.path.isfile(path):
            os.unlink(path)
    for entry in _entries(journal):
        files = (
            (side, path) for side in (entry.before, entry.after or {}) for path in side if side[path].kind == "file"
        )
        if found := [(side, path) for side, path in files if is_credential(path)]:
            for side, path in found:
                side[path] = side[path]._replace(content=CREDENTIAL)
            journal.write(entry)


def _remove_unneeded(journal: Journal) -> int:
    """Removes the copies that no entry needs, and gives the size of the rest. A command may be adding some."""
    began, size = time.time(), 0
    needed = {content for entry in _entries(journal) for content in journal.contents_of(entry)}
    for path in journal.snapshots.glob("*.db"):
        needed.update(Snapshot(path).contents())
    is_running = any(journal.entries.glob("*.before"))
    for copy, status in walk(str(journal.contents)):
        if os.path.basename(copy) in needed or (is_running and status.st_mtime > began - 60):
            size += status.st_size
        else:
            os.unlink(copy)
    return size
