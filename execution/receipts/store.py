"""Receipts in SQLite: append-only, hash-chained, and safe with several processes writing."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...planner.errors import PlannerError
from ..storage.home import data_folder
from ..storage.sqlite_file import LOCK_WAIT_S, SqliteFile, is_locked
from . import chain, detail, summaries
from .chain import Verification
from .entry import ReceiptEntry
from .receipt import TURN, Receipt, RecordedTurn, parse_receipt
from .schema import DETAILS, MIGRATIONS, PAGE, RECEIPTS
from .waiting import WaitingEntries

# Long enough for another writer of ours. Whoever holds the file longer may hold it for minutes.
BRIEF_WAIT_S = 0.05


class StoreError(PlannerError):
    pass


class NeverOpened(StoreError):
    """A closing entry has no opening, as when receipts.db was moved away in between."""


class ReceiptStore(SqliteFile):
    """receipts.db. While another program has it locked, entries wait beside it for the next writer or reader."""

    # So that a reader's lock is met before the work is done, and not at the commit.
    _BEGIN = "BEGIN EXCLUSIVE"

    def __init__(self, folder: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(folder / "receipts.db", MIGRATIONS, StoreError, wait_s)
        self.waiting = WaitingEntries(folder / "receipts-waiting")

    def append(self, entry: ReceiptEntry) -> bool:
        """Store an entry durably. False if its receipt already has an entry of that phase."""
        return self.extend([entry])

    def extend(self, entries: Iterable[ReceiptEntry]) -> bool:
        """Store several entries in one transaction. False if any was there already."""
        entries = list(entries)
        try:
            with self.writing(0 if self.waiting.files() else BRIEF_WAIT_S) as db:
                stored = [insert(db, entry) for entry in entries]
        except StoreError as error:
            if not is_locked(error):
                raise
            try:
                stored = [self.waiting.add(entry) for entry in entries]
            except OSError as failure:
                raise StoreError(f"cannot write in {self.waiting.folder}: {failure.strerror}") from failure
        return all(stored)

    @contextmanager
    def writing(self, wait_s: float | None = None) -> Iterator[sqlite3.Connection]:
        with super().writing(wait_s) as db:
            late = self.waiting.read()
            for entry in late:
                with suppress(NeverOpened, ValidationError):  # Neither could ever be stored.
                    insert(db, entry)
            yield db
        self.waiting.remove(late)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        with suppress(StoreError, OSError):  # Still locked, or not this user's to write.
            if self.waiting.files():
                with self.writing(0):
                    pass
        with super().reading() as db:
            if db and self._version(db) == 1:  # Only a writer migrates.
                db.execute(f"CREATE TEMP {DETAILS}")
            yield db

    def settle(self, opening: ReceiptEntry, outcome: str) -> None:
        """Open and close a receipt in one transaction, where the receipt is itself the action."""
        self.extend([opening, opening.closing(opening.receipt, outcome=outcome)])

    @contextmanager
    def around(self, opening: ReceiptEntry, outcome: str = "completed") -> Iterator[dict[str, Any]]:
        """Opens a receipt, runs the block and closes it: as `failed` if the block raises. The block may add fields."""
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
            yield from (_parsed(*row) for row in page)
            before = page[-1][0]

    def turns(self) -> Iterator[RecordedTurn]:
        """The receipts of turns, newest first."""
        return (receipt for receipt in self.newest_first(TURN) if isinstance(receipt, RecordedTurn))

    def find(self, prefix: str) -> Receipt:
        query = f"{RECEIPTS} AND opening.receipt >= :id AND opening.receipt < :id || '~' LIMIT 2"
        rows = self.query(query, {"id": prefix}) if prefix.isascii() else []
        if len(rows) != 1:
            problem = "more than one receipt's id starts" if rows else "no receipt's id starts"
            raise StoreError(f"{problem} with {prefix!r}; `receipts` lists the ids")
        return _parsed(*rows[0])

    def count(self) -> int:
        rows = self.query("SELECT count(*) FROM entries WHERE phase = 'open'")
        return int(rows[0][0]) if rows else 0

    def verify(self, earlier_head: str | None = None) -> Verification:
        return chain.verify(self, earlier_head)

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        with self.reading() as db:
            return db.execute(sql, parameters or {}).fetchall() if db else []


@contextmanager
def recorded(home: Path, **opening: Any) -> Iterator[str]:
    """Runs the block under one receipt, and yields its id. The keywords are those of `ReceiptEntry.opening`."""
    entry = ReceiptEntry.opening(**opening)
    with ReceiptStore(data_folder(home)).around(entry):
        yield entry.receipt


def insert(db: sqlite3.Connection, entry: ReceiptEntry) -> bool:
    """Link an entry to the chain, inside the caller's transaction."""
    query = "SELECT phase, seq, body, packed FROM entries LEFT JOIN details USING (seq) WHERE receipt = ?"
    earlier = {phase: rest for phase, *rest in db.execute(query, [entry.receipt])}
    if entry.phase in earlier:
        return False
    if entry.phase == "close" and not earlier:
        raise NeverOpened(f"receipt {entry.receipt} was never opened, so it cannot be closed")
    (previous,) = db.execute("SELECT hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone() or ("",)
    seq, kept = chain.last_issued(db) + 1, entry.body
    opened_at, *opening = earlier.get("open", [seq])
    if opening:
        receipt = parse_receipt({**as_json(opened_at, entry.receipt, *opening), **entry.body})
    else:
        receipt = entry.as_receipt()
    if isinstance(receipt, RecordedTurn):
        kept, packed = detail.split(entry.body, receipt.kept_scores)
        (total,) = db.execute("SELECT total FROM details ORDER BY seq DESC LIMIT 1").fetchone() or (0,)
        db.execute("INSERT INTO details VALUES (?, ?, ?)", (seq, total + len(packed), packed))
    row = (seq, entry.receipt, entry.phase, json.dumps(kept, separators=(",", ":")))
    db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", (*row, chain.link(previous, row)))
    summaries.put(db, opened_at, receipt)
    return True


def as_json(seq: int, receipt: str, *bodies: Any) -> detail.Body:
    """The receipt in a row of `schema.RECEIPTS`."""
    try:
        return detail.merged(receipt, *bodies)
    except (ValueError, TypeError, AttributeError) as error:
        raise _damaged(seq, receipt) from error


def _parsed(seq: int, receipt: str, *bodies: Any) -> Receipt:
    try:
        return parse_receipt(as_json(seq, receipt, *bodies))
    except ValidationError as error:
        raise _damaged(seq, receipt) from error


def _damaged(seq: int, receipt: str) -> StoreError:
    return StoreError(f"receipt {receipt} (row {seq}) is damaged; run `receipts verify`")
