"""Receipts for a log collector, which passes the id of the last one that it got to the next export."""

import json
from collections.abc import Iterator

from .schema import BODIES, PAGE
from .store import ReceiptStore, StoreError, as_json

_CHANGED = f"""
    SELECT latest.seq, opening.receipt, {BODIES} FROM entries AS latest
    CROSS JOIN entries AS opening ON opening.receipt = latest.receipt AND opening.phase = 'open'
    LEFT JOIN entries AS closing ON closing.receipt = latest.receipt AND closing.phase = 'close'
    WHERE latest.seq > :after AND latest.seq = coalesce(closing.seq, opening.seq) ORDER BY latest.seq LIMIT {PAGE}"""


def export(store: ReceiptStore, after: str | None = None) -> Iterator[str]:
    """A line of JSON for each, in the order of their last change, except that a closed receipt comes last.

    An open receipt's place moves when it closes. As the collector's mark, it would skip what lay between.
    """
    position, last_closed, waiting = _place_of(store, after) if after else 0, None, []
    while page := store.query(_CHANGED, {"after": position}):
        for row in page:
            line = json.dumps(as_json(*row), separators=(",", ":"))
            if row[4] is None:
                waiting.append(line)
                continue
            yield from [last_closed, *waiting] if last_closed else waiting
            last_closed, waiting = line, []
        position = page[-1][0]
    if last_closed:
        yield from (*waiting, last_closed)
    elif not after:
        yield from waiting


def _place_of(store: ReceiptStore, prefix: str) -> int:
    if not store.query("SELECT 1 FROM entries WHERE receipt >= :id AND receipt < :id || '~' LIMIT 1", {"id": prefix}):
        raise StoreError(f"no receipt's id starts with {prefix!r}; if it has been pruned, export without --after")
    receipt = store.find(prefix).id
    return int(store.query("SELECT max(seq) FROM entries WHERE receipt = :id", {"id": receipt})[0][0])
