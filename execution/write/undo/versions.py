"""The version of a file, and a snapshot of the versions in a whole folder. Paths are absolute."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ....planner.errors import Refusal
from ....policy.authority.workspace import NEVER_COPIED
from ..confinement.copies import Copier, Version, status_of, walk

# A file can change again within one tick of its file system's clock, so a newer one is read again the next time.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_TABLE = "CREATE TABLE files (path BLOB PRIMARY KEY, stamp, kind, content BLOB, mode, owner, 'group') WITHOUT ROWID"
_LOOKING = Copier("", 0, NEVER_COPIED, "")


class CannotSave(Refusal):
    pass


Versions = dict[str, Version]


class Snapshot:
    """A whole folder before an unconfined command. It is an SQLite file, since a large one would not fit in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def take(self, folder: str, copier: Copier, earlier: "Snapshot", contents: Path) -> None:
        """Saves the folder. Only what has changed since the earlier snapshot is read."""
        began = time.time_ns()
        with closing(sqlite3.connect(self.path)) as db, closing(earlier._open()) as known:
            db.executescript(f"PRAGMA journal_mode = OFF; {_TABLE}")
            for path, status in walk(folder):
                stamp, version = _find(known, path)
                is_lost = version and version.kind == "file" and not os.path.exists(f"{contents}/{version.content}")
                with suppress(FileNotFoundError):
                    if not version or stamp != _stamp(status) or (is_lost and copier.needs_a_copy(path)):
                        version = (copier.save if os.access(path, os.R_OK) else copier.look)(path, status)
                    stamp = _stamp(status) if _is_settled(status, began) else ""
                    row = (os.fsencode(path), stamp, version.kind, os.fsencode(version.content), *version[2:])
                    db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            copier.sync()
            db.commit()

    def differences(self, folder: str) -> Iterator[tuple[str, Version | None]]:
        """Each path that may have changed since, and what it was."""
        with closing(self._open()) as db:
            db.execute("CREATE TEMP TABLE found (path BLOB PRIMARY KEY) WITHOUT ROWID")
            for path, status in walk(folder, strict=False):
                db.execute("INSERT OR IGNORE INTO found VALUES (?)", [os.fsencode(path)])
                stamp, version = _find(db, path)
                if stamp != _stamp(status):
                    yield path, version
            for (gone,) in db.execute("SELECT path FROM files WHERE path NOT IN found"):
                yield os.fsdecode(gone), _find(db, os.fsdecode(gone))[1]

    def contents(self) -> Iterator[str]:
        with closing(self._open()) as db:
            yield from (content.decode() for (content,) in db.execute("SELECT content FROM files WHERE kind = 'file'"))

    def _open(self) -> sqlite3.Connection:
        """Opens it. One that is missing or damaged is empty."""
        with suppress(sqlite3.Error):
            db = sqlite3.connect(f"{self.path.as_uri()}?immutable=1", uri=True)
            db.execute("SELECT 1 FROM files LIMIT 1")
            return db
        return sqlite3.connect(":memory:").execute(_TABLE).connection


def version_at(path: str) -> Version | None:
    """A file as it is now, or None if it is absent or a link has taken the place of a folder above it."""
    parent = os.path.dirname(path)
    status = status_of(path) if os.path.realpath(parent) == parent else None
    return _LOOKING.look(path, status) if status else None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _find(db: sqlite3.Connection, path: str) -> tuple[str, Version | None]:
    if not (row := db.execute("SELECT * FROM files WHERE path = ?", [os.fsencode(path)]).fetchone()):
        return "", None
    return row[1], Version(row[2], os.fsdecode(row[3]), *row[4:])


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_settled(status: os.stat_result, now_ns: int) -> bool:
    return now_ns - status.st_ctime_ns > (_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS)
