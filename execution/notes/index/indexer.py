"""The indexer's process. The kernel lets it read the vault, write the index's folder, and nothing else.

It works in small transactions, so that a kill loses little and a reader waits little.
"""

import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...sandbox.protocol import Skip
from ..text.markdown import parse
from ..text.paths import stem
from ..text.words import indexable
from ..vault import LastRun, Vault, stamp_of
from .schema import SCHEMA, VERSION, digest_of, keys_of
from .writing import finish, give_way, restrict, say, take_turn, updated

BATCH_NOTES = 500
BATCH_BYTES = 4 << 20
Stamp = tuple[int, int, int]
Change = tuple[str, Stamp | None]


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


def main(vault: Mapping[str, Any], must_confine: bool, lifeline: int | None, only: Sequence[str] = ()) -> None:
    """Brings the index up to date, or `only` those notes of it. With a `lifeline`, someone is waiting for it."""
    notes, is_awaited = Vault(**vault), lifeline is not None
    if not take_turn(notes.index_folder, lifeline, wait=is_awaited):
        return
    last = LastRun.load(notes)
    # An update reads few of the file's pages. Checking all is slow, so it waits for a reason.
    is_suspect = not last or bool(last.error) or stamp_of(notes.index_file) != last.state
    only = () if is_suspect else only
    try:
        restrict(notes, notes.index_folder, must_confine)
        done = updated(notes.index_file, SCHEMA, VERSION, "FAST", partial(_update, notes, only, is_awaited, is_suspect))
    except (OSError, sqlite3.Error) as error:
        problem = f"the notes could not be indexed: {error}; check the vault, and the disk of {notes.index_folder}"
        finish(notes.index_folder, LastRun(notes.root, time.time(), error=problem))
        return
    # The time and the findings on record stay those of the last look at the whole vault.
    scan = last if last and only else LastRun(notes.root, time.time(), done.scan_s, skipped=len(done.skipped))
    result = {name: value for name, value in vars(done).items() if name != "scan_s"}
    finish(notes.index_folder, scan._replace(notes=done.notes, state=stamp_of(notes.index_file)), result)


def _update(vault: Vault, only: Sequence[str], is_awaited: bool, is_suspect: bool, db: sqlite3.Connection) -> Update:
    """Indexes what has changed. Raises `sqlite3.DatabaseError` for a damaged index."""
    _check(db, is_suspect)
    result, started = Update(), time.monotonic()
    work = _changes(db, vault, only, result)
    result.scan_s, batch_bytes = time.monotonic() - started, 0
    for done, (path, stamp) in enumerate(work, 1):
        was_known = _remove(db, path)
        if stamp and _add(db, vault, path, stamp, result):
            result.updated += was_known
            result.added += not was_known
            batch_bytes += stamp[0]
        else:
            result.removed += was_known
        if done % BATCH_NOTES == 0 or batch_bytes > BATCH_BYTES or done == len(work):
            db.commit()
            batch_bytes = 0
            say(done=done, total=len(work))
            if not is_awaited and done < len(work):
                give_way()
    if result.added + result.updated > 2 * BATCH_NOTES:
        _merge_segments(db)
    (result.notes,) = db.execute("SELECT count(*) FROM notes").fetchone()
    return result


def _check(db: sqlite3.Connection, thoroughly: bool) -> None:
    db.execute("SELECT count(*) FROM words WHERE words MATCH 'a0'").fetchone()
    if thoroughly and (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict)
    if thoroughly and sqlite3.sqlite_version_info < (3, 44):  # Later ones have just checked this too.
        with db:
            db.execute("INSERT INTO words (words) VALUES ('integrity-check')")


def _changes(db: sqlite3.Connection, vault: Vault, only: Sequence[str], result: Update) -> list[Change]:
    """The notes that are gone, which have no stamp, and then those that are new or changed, newest first."""
    known = {row[0]: row[1:] for row in db.execute("SELECT path, size, modified_ns, changed_ns FROM notes")}
    changed = []
    for path in set(only) if only and known else vault.walk(result.skip):
        try:
            status = os.lstat(f"{vault.root}/{path}")
        except OSError as error:
            result.skip(path, str(error.strerror).lower())
            continue
        # Sync tools put back the time of modification. Nothing can put back the time of change.
        stamp = status.st_size, max(min(status.st_mtime_ns, 2**63 - 1), 0), status.st_ctime_ns
        if known.pop(path, None) != stamp:
            changed.append((path, stamp))
    gone = [] if only else [(path, None) for path in known]
    return [*gone, *sorted(changed, key=lambda change: -change[1][1])]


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
    """Merges the index's segments, since a search looks into each. It works in short transactions."""
    pages = -1000
    while True:
        before = db.total_changes
        db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", [pages])
        db.commit()
        if db.total_changes - before < 2:
            return
        pages = abs(pages)
