"""Brings the index up to date, in small transactions, so that a kill loses little and a reader waits little."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from ...sandbox.protocol import Skip
from ..text.markdown import parse
from ..text.paths import stem
from ..text.words import indexable
from ..vault import Vault
from .schema import SCHEMA, VERSION, digest_of, keys_of

BATCH_NOTES = 500
BATCH_BYTES = 4 << 20
_LOCK_WAIT_S = 30
Stamp = tuple[int, int, int]


@dataclass
class Update:
    notes: int = 0
    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    scan_s: float = 0

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append({"path": path, "reason": reason})


def update(vault: Vault, progress: Callable[[int, int], object], only: Sequence[str]) -> Update:
    """With `only`, look at those notes alone. Raises `sqlite3.DatabaseError` for a damaged index or another format."""
    result, started = Update(), time.monotonic()
    with closing(_connect(vault)) as db:
        gone, changed = _compare(db, vault, only, result)
        result.scan_s = time.monotonic() - started
        work: list[tuple[str, Stamp | None]] = [*((path, None) for path in gone), *changed]
        batch_bytes = 0
        for done, (path, stamp) in enumerate(work, 1):
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            was_known = _remove(db, path)
            if stamp and _add(db, vault, path, stamp, result):
                result.updated += was_known
                result.added += not was_known
                batch_bytes += stamp[0]
            else:
                result.removed += was_known
            if done % BATCH_NOTES == 0 or batch_bytes > BATCH_BYTES or done == len(work):
                db.execute("COMMIT")
                batch_bytes = 0
                progress(done, len(work))
        if result.added + result.updated > 2 * BATCH_NOTES:
            _merge_segments(db)
        (result.notes,) = db.execute("SELECT count(*) FROM notes").fetchone()
    return result


def verify(vault: Vault) -> None:
    """Reads the whole index. Raises `sqlite3.DatabaseError` if any of it is damaged."""
    with closing(_connect(vault)) as db:
        if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
        if sqlite3.sqlite_version_info < (3, 44):  # Later ones have just checked this too.
            db.execute("INSERT INTO words (words) VALUES ('integrity-check')")


def _connect(vault: Vault) -> sqlite3.Connection:
    db = sqlite3.connect(vault.index_file, timeout=_LOCK_WAIT_S, isolation_level=None)
    try:
        # Without spilling, readers are locked out only while a batch is committed.
        db.executescript("PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF; PRAGMA secure_delete = FAST")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version == 0:
            db.executescript(f"BEGIN; {SCHEMA} COMMIT")
        elif version != VERSION:
            raise sqlite3.DatabaseError(f"the index has format {version}")
        db.execute("SELECT count(*) FROM words WHERE words MATCH 'a0'").fetchone()
    except BaseException:
        db.close()
        raise
    return db


def _compare(
    db: sqlite3.Connection, vault: Vault, only: Sequence[str], result: Update
) -> tuple[list[str], list[tuple[str, Stamp]]]:
    """The notes that are gone, and those that are new or changed, newest first."""
    if only:
        return [], [(path, _stamp(os.lstat(f"{vault.root}/{path}"))) for path in only]
    known = {row[0]: row[1:] for row in db.execute("SELECT path, size, modified_ns, changed_ns FROM notes")}
    changed = []
    for path, entry in vault.walk(result.skip):
        try:
            stamp = _stamp(entry.stat(follow_symlinks=False))
        except OSError as error:
            result.skip(path, str(error.strerror).lower())
            continue
        if known.pop(path, None) != stamp:
            changed.append((path, stamp))
    return list(known), sorted(changed, key=lambda change: -change[1][1])


def _stamp(status: os.stat_result) -> Stamp:
    # Sync tools put back the time of modification. Nothing can put back the time of change.
    return status.st_size, max(min(status.st_mtime_ns, 2**63 - 1), 0), status.st_ctime_ns


def _remove(db: sqlite3.Connection, path: str) -> bool:
    row = db.execute("SELECT id FROM notes WHERE path = ?", [path]).fetchone()
    if row:
        for place in ("words WHERE rowid", "keys WHERE note", "notes WHERE id"):
            db.execute(f"DELETE FROM {place} = ?", row)
    return bool(row)


def _add(db: sqlite3.Connection, vault: Vault, path: str, stamp: Stamp, result: Update) -> bool:
    try:
        text = vault.read(path)
    except Skip as skip:
        result.skip(path, str(skip))
        return False
    note = parse(text, path=path)
    number = db.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)", (path, *stamp, digest_of(text))).lastrowid
    db.executemany("INSERT INTO keys VALUES (?, ?, ?)", [(key, int(kind), number) for key, kind in keys_of(path, note)])
    columns = (
        dict.fromkeys([stem(path), *note.titles]),
        note.aliases,
        [name for section in note.sections for name in section.headings[-1:] if name not in note.titles],
        note.tags,
        [path.rpartition("/")[0], note.properties, *(section.text for section in note.sections)],
    )
    db.execute(
        "INSERT INTO words (rowid, title, aliases, headings, tags, body) VALUES (?, ?, ?, ?, ?, ?)",
        (number, *(indexable("\n".join(column)) for column in columns)),
    )
    return True


def _merge_segments(db: sqlite3.Connection) -> None:
    """A search looks into every segment. Merging goes in steps, each a short transaction."""
    pages = -1000
    while True:
        before = db.total_changes
        db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", [pages])
        if db.total_changes - before < 2:
            return
        pages = abs(pages)
