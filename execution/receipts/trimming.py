"""Removes the detail of the oldest turns once all the detail passes its ceiling."""

from .entry import ReceiptEntry
from .store import ReceiptStore, insert

# Each trim leaves a receipt, so it makes room for many turns. It must also be short enough for a turn to wait for.
MAX_ENTRIES = 2_000
SHARE_KEPT = 0.9
_SIZE = """
    SELECT newest.total, newest.total - oldest.total + length(oldest.packed)
    FROM (SELECT total FROM details ORDER BY seq DESC LIMIT 1) AS newest,
        (SELECT total, packed FROM details ORDER BY seq LIMIT 1) AS oldest"""
_OLDEST = f"""
    SELECT max(seq) FROM (SELECT seq, total, packed FROM details ORDER BY seq LIMIT {MAX_ENTRIES})
    WHERE total - length(packed) < ?"""
# A miss's subject is detail too, unlike a write's or an opening read's kind. All stand under the opening's row.
_FORGET_MISSES = """
    DELETE FROM misses WHERE kind IN ('unforeseen', 'unused') AND seq IN (
        SELECT opening.seq FROM details JOIN entries AS own USING (seq)
        JOIN entries AS opening ON opening.receipt = own.receipt AND opening.phase = 'open' WHERE details.seq <= ?)"""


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
