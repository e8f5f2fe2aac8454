"""Makes room: `prune` removes old receipts, and `trim` the detail of old turns. The chain records what went."""

import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from ...planner.errors import Refusal
from . import summaries
from .chain import Gap, gaps
from .entry import ReceiptEntry, ago
from .schema import NO_DELETE, PAGE
from .store import ReceiptStore, insert

# Each batch is one transaction with one receipt, short enough for a live turn to wait for.
BATCH = 1_000
# A killed Hermes never closes its turn.
TURN_OVER_AFTER_S = 7 * 86_400
# SQLite lets a waiting writer try again about this often.
_PAUSE_S = 0.12
# The model planner counts the day's `send` receipts against its budget, so removing one would hand a call back.
_CANDIDATES = f"""
    SELECT opening.seq, closing.seq, json_extract(opening.body, '$.time'), json_extract(closing.body, '$.closed'),
        opening.seq IN (SELECT seq FROM lasting)
        OR (json_extract(opening.body, '$.decision') = 'send' AND json_extract(opening.body, '$.time') >= date('now')),
        json_extract(opening.body, '$.capability') = 'turn'
    FROM entries AS opening
    LEFT JOIN entries AS closing ON closing.receipt = opening.receipt AND closing.phase = 'close'
    WHERE opening.phase = 'open' AND opening.seq > :after ORDER BY opening.seq LIMIT {PAGE}"""
# Each trim leaves a receipt, so it makes room for many turns. It must also be short enough for a turn to wait for.
MAX_TRIMMED = 2_000
SHARE_KEPT = 0.9
_SIZE = """
    SELECT newest.total, newest.total - oldest.total + length(oldest.packed)
    FROM (SELECT total FROM details ORDER BY seq DESC LIMIT 1) AS newest,
        (SELECT total, packed FROM details ORDER BY seq LIMIT 1) AS oldest"""
_OLDEST = f"""
    SELECT max(seq) FROM (SELECT seq, total, packed FROM details ORDER BY seq LIMIT {MAX_TRIMMED})
    WHERE total - length(packed) < ?"""
# A miss's subject is detail too, unlike a write's or a first read's kind. All stand under the opening's row.
_FORGET_MISSES = """
    DELETE FROM misses WHERE kind IN ('unforeseen', 'unused') AND seq IN (
        SELECT opening.seq FROM details JOIN entries AS own USING (seq)
        JOIN entries AS opening ON opening.receipt = own.receipt AND opening.phase = 'open' WHERE details.seq <= ?)"""


class Pruned(NamedTuple):
    removed: int
    kept_open: int
    kept_lasting: int
    """Old receipts on which authority, a budget or the chain rests."""
    receipts: list[str]


def prune(
    store: ReceiptStore, before: str, asked: str, actor: str, dry_run: bool = False, lifted: Sequence[int] = ()
) -> Pruned:
    """Remove the receipts that were over before this time, given as receipts write it.

    `lifted` are the rows of the demotions that no longer count. They are noted, since the turns that show it may go.
    """
    check = store.verify()
    if check.problem:
        raise Refusal(
            f"row {check.row} {check.problem}, and pruning would hide that; "
            f"keep {store.path} as evidence by moving it away, which starts a new chain"
        )
    old: list[tuple[int, ...]] = []
    kept_open, kept_lasting, after, given_up = 0, 0, 0, ago(TURN_OVER_AFTER_S)
    while page := store.query(_CANDIDATES, {"after": after}):
        for opening, closing, opened, closed, is_lasting, is_turn in page:
            if max(opened, closed or "") >= before:
                continue
            if is_lasting:
                kept_lasting += 1
            elif closing:
                old.append((opening, closing))
            elif is_turn and opened < given_up:
                old.append((opening,))
            else:
                kept_open += 1
        after = page[-1][0]
    receipts = []
    for start in range(0, 0 if dry_run else len(old), BATCH):
        time.sleep(_PAUSE_S if start else 0)
        with store.writing() as db:
            receipts.append(_remove(db, old[start : start + BATCH], before, asked, actor, lifted))
    return Pruned(len(old), kept_open, kept_lasting, receipts)


def _remove(
    db: sqlite3.Connection, batch: list[tuple[int, ...]], before: str, asked: str, actor: str, lifted: Sequence[int]
) -> str:
    """Removes one batch, which holds the rows of each receipt, under a receipt of its own."""
    hashes = {0: ""} | {gap.last: gap.after for gap in gaps(db)}

    def stored_hash(seq: int) -> str | None:
        return next((found for (found,) in db.execute("SELECT hash FROM entries WHERE seq = ?", [seq])), None)

    made: list[Gap] = []
    for seq in sorted(seq for rows in batch for seq in rows):
        if not (own := stored_hash(seq)):
            raise Refusal("another prune is removing the same receipts; let it finish")
        if made and made[-1].last == seq - 1:
            made[-1] = made[-1]._replace(last=seq, after=own)
        else:
            made.append(Gap(seq, seq, stored_hash(seq - 1) or hashes[seq - 1], own))
    opening = ReceiptEntry.opening(
        actor=actor,
        capability="receipts",
        asked=asked,
        evidence=[
            {"source": "verify", "sound": True},
            {"source": "receipts", "count": len(batch), "before": before} | ({"lifted": lifted} if lifted else {}),
        ],
        decision="prune",
        reason=f"{len(batch)} receipts were over before {before}",
        gaps=made,
    )
    insert(db, opening)
    db.execute("DROP TRIGGER IF EXISTS no_delete")
    for gap in made:
        db.execute("DELETE FROM entries WHERE seq BETWEEN ? AND ?", [gap.first, gap.last])
        db.execute("DELETE FROM details WHERE seq BETWEEN ? AND ?", [gap.first, gap.last])
        summaries.forget(db, gap.first, gap.last)
    db.execute(NO_DELETE)
    insert(db, ReceiptEntry.closing(opening.receipt, outcome="completed"))
    return opening.receipt


def trim(store: ReceiptStore, ceiling_bytes: int) -> None:
    if not any(size > ceiling_bytes for _, size in store.query(_SIZE)):
        return
    with store.writing() as db:
        total, size = db.execute(_SIZE).fetchone() or (0, 0)
        if size <= ceiling_bytes:  # Another process was quicker.
            return
        (through,) = db.execute(_OLDEST, [total - SHARE_KEPT * ceiling_bytes]).fetchone()
        opening = ReceiptEntry.opening(
            actor="planner",
            capability="receipts",
            asked="keep the turns' detail under its ceiling",
            evidence=[{"source": "receipts", "detail_bytes": size, "ceiling_bytes": ceiling_bytes}],
            decision="trim",
            reason=f"the detail of the turns up to row {through} was removed",
            through=through,
        )
        insert(db, opening)
        db.execute(_FORGET_MISSES, [through])
        db.execute("DELETE FROM details WHERE seq <= ?", [through])
        insert(db, ReceiptEntry.closing(opening.receipt, outcome="completed"))
