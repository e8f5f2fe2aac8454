"""Receipts in SQLite: append-only, hash-chained, and safe with several processes writing."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...planner.errors import PlannerError
from ..home import make_private
from . import chain, figures
from .chain import Verification
from .schema import MIGRATIONS, PAGE, RECEIPTS, merged

if TYPE_CHECKING:
    from .entry import Entry

Receipt = dict[str, Any]

_LOCK_WAIT_S = 10


class StoreError(PlannerError):
    pass


class ReceiptStore:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "receipts.db"

    def append(self, entry: Entry) -> bool:
        """Store an entry durably. False if its receipt already has an entry of that phase."""
        return self.extend([entry])

    def extend(self, entries: Iterable[Entry]) -> bool:
        """Store several entries at one stroke. False if any was there already."""
        with self.writing() as db:
            stored = [insert(db, entry) for entry in entries]
        return all(stored)

    def newest_first(self, capability: str | None = None) -> Iterator[Receipt]:
        before = 2**63 - 1
        query = f"""{RECEIPTS} AND opening.seq < :before
            AND (:capability IS NULL OR json_extract(opening.body, '$.capability') = :capability)
            ORDER BY opening.seq DESC LIMIT {PAGE}"""
        while page := self.query(query, {"before": before, "capability": capability}):
            yield from (as_receipt(*row) for row in page)
            before = page[-1][0]

    def find(self, prefix: str) -> Receipt:
        query = f"{RECEIPTS} AND opening.receipt >= :id AND opening.receipt < :id || '~' LIMIT 2"
        rows = self.query(query, {"id": prefix}) if prefix.isascii() else []
        if len(rows) != 1:
            problem = "more than one receipt's id starts" if rows else "no receipt's id starts"
            raise StoreError(f"{problem} with {prefix!r}; `receipts` lists the ids")
        return as_receipt(*rows[0])

    def count(self) -> int:
        rows = self.query("SELECT count(*) FROM entries WHERE phase = 'open'")
        return int(rows[0][0]) if rows else 0

    def verify(self, earlier_head: str | None = None) -> Verification:
        return chain.verify(self, earlier_head)

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        with self.reading() as db:
            return db.execute(sql, parameters or {}).fetchall() if db else []

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """One consistent view, or None while there is no store. It holds writers up, so keep it short."""
        if not self.path.exists():
            yield None
            return
        with self._connect(create=False) as db:
            db.execute("BEGIN")
            yield db if self._version(db) else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, committed unless the block raises."""
        with self._connect(create=True) as db:
            db.execute("BEGIN IMMEDIATE")
            for version in range(self._version(db), len(MIGRATIONS)):
                for statement in MIGRATIONS[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _connect(self, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            is_new = create and not self.path.exists()
            if is_new:
                make_private(self.path.parent)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_S, isolation_level=None)) as db:
                if is_new:
                    self.path.chmod(0o600)
                    db.execute("PRAGMA auto_vacuum = FULL")  # So that pruning gives the space back.
                yield db
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"cannot use {self.path}: {error}; check the disk and the file's owner, or move a damaged file away"
            ) from error

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} has format {version}, from a newer release; upgrade hermes-planner")
        return version


def insert(db: sqlite3.Connection, entry: Entry) -> bool:
    """Link an entry to the chain, inside the caller's transaction."""
    query = "SELECT phase, seq, body FROM entries WHERE receipt = ?"
    earlier = {phase: (seq, body) for phase, seq, body in db.execute(query, [entry.receipt])}
    if entry.phase in earlier:
        return False
    if entry.phase == "close" and not earlier:
        raise StoreError(f"receipt {entry.receipt} was never opened, so it cannot be closed")
    (previous,) = db.execute("SELECT hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone() or ("",)
    seq, body = chain.last_issued(db) + 1, json.dumps(entry.body, separators=(",", ":"))
    row = (seq, entry.receipt, entry.phase, body)
    db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", (*row, chain.link(previous, row)))
    opened_at, opened = earlier.get("open", (seq, body))
    figures.put(db, opened_at, as_receipt(opened_at, entry.receipt, opened, body if earlier else None))
    return True


def as_receipt(seq: int, receipt: str, opened: str, closed: str | None) -> Receipt:
    try:
        return merged(receipt, opened, closed)
    except (ValueError, TypeError) as error:
        raise StoreError(f"receipt {receipt} (row {seq}) is damaged; run `receipts verify`") from error
