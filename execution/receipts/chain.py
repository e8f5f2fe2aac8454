"""The hash chain, and its check."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from typing import TYPE_CHECKING, Any, NamedTuple

from . import detail, summaries
from .receipt import parse_receipt
from .schema import PAGE, RECEIPTS

if TYPE_CHECKING:
    from .store import ReceiptStore

_END = 2**63 - 1


class Verification(NamedTuple):
    entries: int
    head: str
    """The last sound hash. Kept elsewhere, it also exposes a chain that was rewritten whole."""
    row: int | None = None
    receipt: str | None = None
    problem: str | None = None
    pruned: int = 0
    """Rows that a prune's receipt accounts for."""


class Gap(NamedTuple):
    """Rows that were pruned. With the hashes at both ends on record, the rows around them stay bound to the head."""

    first: int
    last: int
    before: str
    after: str


def link(previous: str, row: tuple[int, str, str, str]) -> str:
    return hashlib.sha256("\n".join(map(str, (previous, *row))).encode()).hexdigest()


def last_issued(db: sqlite3.Connection) -> int:
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'entries'").fetchone()
    return int(row[0]) if row else 0


def gaps(db: sqlite3.Connection) -> list[Gap]:
    bodies = db.execute("SELECT body FROM lasting JOIN entries USING (seq) WHERE decision = 'prune'")
    return [gap for (body,) in bodies for gap in _gaps_in(body)]


def _trimmed_through(db: sqlite3.Connection) -> int:
    query = """SELECT json_extract(body, '$.through') FROM lasting JOIN entries USING (seq)
        WHERE decision = 'trim' AND json_valid(body) ORDER BY seq DESC LIMIT 1"""
    return next((through for (through,) in db.execute(query) if isinstance(through, int)), 0)


def verify(store: ReceiptStore, earlier_head: str | None = None) -> Verification:
    """Checks the whole chain. If a prune makes new gaps meanwhile, it starts again."""
    known: list[Gap] | None = None
    while True:
        with store.reading() as db:
            found = gaps(db) if db else []
        if found != known:
            known, result = found, _walk(store, {gap.first: gap for gap in found}, earlier_head)
            if result.problem:
                continue
        return result


def _walk(store: ReceiptStore, known: dict[int, Gap], wanted: str | None) -> Verification:
    last, head, pruned = 0, "", 0

    def stop(row: int | None = None, receipt: str | None = None, problem: str | None = None) -> Verification:
        return Verification(last - pruned, head, row, receipt, problem, pruned)

    query = f"""SELECT seq, receipt, phase, body, hash, packed FROM entries LEFT JOIN details USING (seq)
        WHERE seq > ? ORDER BY seq LIMIT {PAGE}"""
    mismatch = None
    while True:
        with store.reading() as db:
            page, issued = (db.execute(query, [last]).fetchall(), last_issued(db)) if db else ([], 0)
            trimmed = _trimmed_through(db) if db else 0
            if db and not mismatch:
                mismatch = _first_mismatch(db, last + 1, page[-1][0] if page else _END)
        if not page:
            break
        for seq, receipt, phase, body, stored, packed in page:
            while seq != last + 1:
                gap = known.get(last + 1)
                if not gap or not last < gap.last < seq:
                    return stop(last + 1, None, "was removed")
                if gap.before != head:
                    return stop(last, None, "was altered")
                last, head, pruned = gap.last, gap.after, pruned + gap.last - last
                wanted = None if wanted == head else wanted
            if stored != link(head, (seq, receipt, phase, body)):
                return stop(seq, str(receipt), "was altered")
            expected = json.loads(body).get(detail.DIGEST) if detail.DIGEST in body else None
            if expected and packed is None and seq > trimmed:
                return stop(seq, str(receipt), "has lost its detail")
            if packed is not None and not (isinstance(packed, bytes) and expected == detail.digest(packed)):
                return stop(seq, str(receipt), "was altered")
            last, head, wanted = seq, stored, None if wanted == stored else wanted
    if issued > last:
        return stop(last + 1, None, "was removed")
    if wanted:
        return stop(None, None, "no longer holds that head: it was rewritten, or the entry has been pruned")
    # Last, since an altered entry also disagrees with its summary rows, and is the better thing to name.
    return stop(mismatch, None, "disagrees with the summary rows derived from it") if mismatch else stop()


def _first_mismatch(db: sqlite3.Connection, first: int, last: int) -> int | None:
    derived: set[summaries.Row] = set()
    for seq, *entries in db.execute(f"{RECEIPTS} AND opening.seq BETWEEN ? AND ?", [first, last]).fetchall():
        try:
            derived.update(summaries.derive(seq, parse_receipt(detail.merged(*entries))))
        except (ValueError, TypeError, AttributeError):
            return int(seq)
    return min((row[1] for row in derived ^ summaries.stored(db, first, last)), default=None)


def _gaps_in(body: Any) -> list[Gap]:
    try:
        return [Gap(int(first), int(last), *hashes) for first, last, *hashes in json.loads(body)["gaps"]]
    except (ValueError, TypeError, KeyError):
        return []  # Its rows then show as removed.
