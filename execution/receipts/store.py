"""Receipts in SQLite: append-only, hash-chained, and safe with several processes writing."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...planner.errors import PlannerError
from ..home import make_private

if TYPE_CHECKING:
    from .entry import Entry

Receipt = dict[str, Any]

_LOCK_WAIT_S = 10
# A reader holds writers up, so long reads go page by page.
_PAGE = 200
# The format's version is the number of migrations applied.
_MIGRATIONS = [
    [
        """CREATE TABLE entries (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            receipt TEXT NOT NULL,
            phase TEXT NOT NULL CHECK (phase IN ('open', 'close')),
            body TEXT NOT NULL,
            hash TEXT NOT NULL,
            UNIQUE (receipt, phase))""",
        "CREATE TRIGGER no_update BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'receipts are immutable'); END",
        "CREATE TRIGGER no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'receipts are immutable'); END",
    ],
]
_RECEIPTS = """
    SELECT opening.seq, opening.receipt, opening.body, closing.body FROM entries AS opening
    LEFT JOIN entries AS closing ON closing.receipt = opening.receipt AND closing.phase = 'close'
    WHERE opening.phase = 'open'"""


class StoreError(PlannerError):
    pass


class Verification(NamedTuple):
    entries: int
    head: str
    """The last sound hash. Kept elsewhere, it also exposes a chain that was rewritten whole."""
    row: int | None = None
    receipt: str | None = None
    problem: str | None = None


class ReceiptStore:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "receipts.db"

    def append(self, entry: Entry) -> bool:
        """Store an entry durably. False if its receipt already has an entry of that phase."""
        body = json.dumps(entry.body, separators=(",", ":"))
        with self._connect(create=True) as db:
            db.execute("BEGIN IMMEDIATE")
            for version in range(self._version(db), len(_MIGRATIONS)):
                for statement in _MIGRATIONS[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
            phases = {phase for (phase,) in db.execute("SELECT phase FROM entries WHERE receipt = ?", [entry.receipt])}
            if entry.phase in phases:
                return False
            if entry.phase == "close" and not phases:
                raise StoreError(f"receipt {entry.receipt} was never opened, so it cannot be closed")
            (previous,) = db.execute("SELECT hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone() or ("",)
            row = (_last_issued(db) + 1, entry.receipt, entry.phase, body)
            db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", (*row, _link(previous, row)))
            db.execute("COMMIT")
        return True

    def newest_first(self, capability: str | None = None) -> Iterator[Receipt]:
        before = 2**63 - 1
        query = f"""{_RECEIPTS} AND opening.seq < :before
            AND (:capability IS NULL OR json_extract(opening.body, '$.capability') = :capability)
            ORDER BY opening.seq DESC LIMIT {_PAGE}"""
        while page := self._query(query, {"before": before, "capability": capability}):
            yield from (self._merge(*row) for row in page)
            before = page[-1][0]

    def find(self, prefix: str) -> Receipt:
        query = f"{_RECEIPTS} AND opening.receipt >= :id AND opening.receipt < :id || '~' LIMIT 2"
        rows = self._query(query, {"id": prefix})
        if len(rows) != 1:
            problem = "more than one receipt's id starts" if rows else "no receipt's id starts"
            raise StoreError(f"{problem} with {prefix!r}; `receipts` lists the ids")
        return self._merge(*rows[0])

    def count(self) -> int:
        rows = self._query("SELECT count(*) FROM entries WHERE phase = 'open'", {})
        return int(rows[0][0]) if rows else 0

    def verify(self) -> Verification:
        issued = self._query("SELECT seq FROM sqlite_sequence WHERE name = 'entries'", {})
        last, head = 0, ""
        query = f"SELECT seq, receipt, phase, body, hash FROM entries WHERE seq > :last ORDER BY seq LIMIT {_PAGE}"
        while page := self._query(query, {"last": last}):
            for seq, receipt, phase, body, stored in page:
                if seq != last + 1:
                    return Verification(last, head, last + 1, None, "was removed")
                if stored != _link(head, (seq, receipt, phase, body)):
                    return Verification(last, head, seq, str(receipt), "was altered")
                last, head = seq, stored
        if issued and issued[0][0] > last:
            return Verification(last, head, last + 1, None, "was removed")
        return Verification(last, head)

    def _query(self, sql: str, parameters: dict[str, Any]) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connect(create=False) as db:
            return db.execute(sql, parameters).fetchall() if self._version(db) else []

    @contextmanager
    def _connect(self, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            is_new = create and not self.path.exists()
            if is_new:
                make_private(self.path.parent)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_S, isolation_level=None)) as db:
                if is_new:
                    self.path.chmod(0o600)
                yield db
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"cannot use {self.path}: {error}; check the disk and the file's owner, or move a damaged file away"
            ) from error

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(_MIGRATIONS):
            raise StoreError(f"{self.path} has format {version}, from a newer release; upgrade hermes-planner")
        return version

    def _merge(self, seq: int, receipt: str, opened: str, closed: str | None) -> Receipt:
        try:
            return {"id": receipt, **json.loads(opened), "outcome": "unknown", **json.loads(closed or "{}")}
        except (ValueError, TypeError) as error:
            raise StoreError(f"receipt {receipt} (row {seq}) is damaged; run `receipts verify`") from error


def _last_issued(db: sqlite3.Connection) -> int:
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'entries'").fetchone()
    return int(row[0]) if row else 0


def _link(previous: str, row: tuple[int, str, str, str]) -> str:
    return hashlib.sha256("\n".join(map(str, (previous, *row))).encode()).hexdigest()
