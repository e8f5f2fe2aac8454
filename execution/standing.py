"""A capability's recent record, held against the bars. The only move made here is down."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..policy.bars import BARS, DEMOTION_WINDOW, PROMOTION_WINDOW, Share, reason_to_fall
from ..policy.ladder import Rung, below
from .authority import Authority, current
from .receipts.entry import Entry
from .receipts.store import ReceiptStore

_MEASURES = {"precision": ("confirmed", "planned"), "taken": ("briefed - read_again", "briefed")}


class Sample(NamedTuple):
    measure: str
    share: Share
    first: str | None
    last: str | None
    """The ids of the oldest and the newest receipt in it."""

    def as_evidence(self) -> dict[str, Any]:
        return {
            "source": "receipts",
            "measure": self.measure,
            **self.share.as_json(),
            "from": self.first,
            "to": self.last,
        }


def record_for_promotion(store: ReceiptStore, authority: Authority, capability: str) -> Sample:
    """What came before a self-demotion does not count towards undoing it."""
    fall = authority.falls.get(capability)
    return _sample(store, capability, "precision", fall.seq if fall else 0, PROMOTION_WINDOW)


def demote_the_slipping(folder: Path, starting: Mapping[str, Rung], capabilities: Iterable[str]) -> None:
    """The receipt is the demotion: `current` reads it, and no file that grants authority is touched."""
    store, authority = ReceiptStore(folder), current(folder, starting)
    for capability in capabilities:
        rung, move = authority.rungs.get(capability, "shadow"), authority.moves.get(capability)
        if not (lower := below(rung)):
            continue
        since = move.seq if move else 0
        precision, taken = (_sample(store, capability, measure, since, DEMOTION_WINDOW) for measure in _MEASURES)
        if reason := reason_to_fall(precision.share, taken.share, rung):
            # Every process that sees this fall gives it the same id, so the store keeps one receipt.
            receipt = hashlib.sha256(f"{capability} {since} {move and move.time}".encode()).hexdigest()[:16]
            opening = Entry.opening(
                receipt,
                actor="planner",
                capability=capability,
                asked=f"demote {capability}",
                rung=lower,
                evidence=[precision.as_evidence(), taken.as_evidence(), bar_as_evidence(rung)],
                decision="demote",
                reason=reason,
                dry_run=False,
                previous=rung,
            )
            store.extend([opening, Entry.closing(receipt, outcome="completed")])


def bar_as_evidence(rung: Rung) -> dict[str, Any]:
    return {"source": "bar", "rung": rung, **BARS[rung]._asdict()}


def _sample(store: ReceiptStore, capability: str, measure: str, after: int, window: int) -> Sample:
    hits, total = _MEASURES[measure]
    rows = store.query(
        f"""SELECT {hits}, {total}, receipt FROM tallies CROSS JOIN entries USING (seq)
            WHERE capability = :capability AND {total} > 0 AND seq > :after ORDER BY seq DESC LIMIT :window""",
        {"capability": capability, "after": after, "window": window},
    )
    share = Share(sum(row[0] for row in rows), sum(row[1] for row in rows), len(rows))
    return Sample(measure, share, rows[-1][2] if rows else None, rows[0][2] if rows else None)
