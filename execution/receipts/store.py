"""Receipts in SQLite: append-only, hash-chained, and safe with several processes writing."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...planner.errors import PlannerError
from ..sqlite_file import SqliteFile
from . import chain, figures
from .chain import Verification
from .schema import MIGRATIONS, PAGE, RECEIPTS, merged

if TYPE_CHECKING:
    from .entry import Entry

Receipt = dict[str, Any]


class StoreError(PlannerError):
    pass


class ReceiptStore(SqliteFile):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "receipts.db", MIGRATIONS, StoreError)

    def append(self, entry: Entry) -> bool:
        """Store an entry durably. False if its receipt already has an entry of that phase."""
        return self.extend([entry])

    def extend(self, entries: Iterable[Entry]) -> bool:
        """Store several entries at one stroke. False if any was there already."""
        with self.writing() as db:
            stored = [insert(db, entry) for entry in entries]
        return all(stored)

    def settle(self, opening: Entry, outcome: str) -> None:
        """Open and close a receipt at one stroke, where the receipt is itself the action."""
        self.extend([opening, opening.closing(opening.receipt, outcome=outcome)])

    @contextmanager
    def around(self, opening: Entry, outcome: str = "completed") -> Iterator[dict[str, Any]]:
        """No receipt, no action. The block may add to the closing entry, whose outcome is `failed` if it raises."""
        self.append(opening)
        result: dict[str, Any] = {"outcome": outcome}
        try:
            yield result
        except Exception as error:
            self.append(opening.closing(opening.receipt, **result | {"outcome": "failed", "error": str(error)}))
            raise
        self.append(opening.closing(opening.receipt, **result))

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
