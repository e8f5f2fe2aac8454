"""A capability's recent record, held against the bars. The only move made here is down."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from ...policy.authority.ladder import Rung, below
from ...policy.authority.thresholds import DEMOTION_WINDOW, PROMOTION_WINDOW, THRESHOLDS, Share, demotion_reason
from ..receipts.entry import Entry
from ..receipts.store import ReceiptStore
from ..storage.atomic import replace_file
from .state import FALLS_FILE, Authority, current, load_falls

_MEASURES = {"precision": ("confirmed", "planned"), "taken": ("briefed - read_again", "briefed")}
_HEADER = "# Where the layer demoted itself. It counts only if the receipts are lost, and can only narrow authority.\n"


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


def demote_automatically(folder: Path, starting: Mapping[str, Rung], capabilities: Iterable[str]) -> None:
    """The receipt is the demotion: `current` reads it, and no file that grants authority is touched."""
    store, authority = ReceiptStore(folder), current(folder, starting)
    for capability in capabilities:
        rung, move = authority.rung_of(capability), authority.moves.get(capability)
        if not (lower := below(rung)):
            continue
        since = move.seq if move else 0
        precision, taken = (_sample(store, capability, measure, since, DEMOTION_WINDOW) for measure in _MEASURES)
        if reason := demotion_reason(precision.share, taken.share, rung):
            opening = Entry.opening(
                _id_of_fall(store, capability, since),
                actor="planner",
                capability=capability,
                asked=f"demote {capability}",
                rung=lower,
                evidence=[precision.as_evidence(), taken.as_evidence(), threshold_as_evidence(rung)],
                decision="demote",
                reason=reason,
                dry_run=False,
                previous=rung,
            )
            store.settle(opening, "completed")
            _note_fall(folder, capability, lower)


def _id_of_fall(store: ReceiptStore, capability: str, since: int) -> str:
    """The same in every process that sees this fall, so the store keeps one receipt; another machine's differs."""
    oldest = store.query("SELECT hash FROM entries WHERE seq >= :since ORDER BY seq LIMIT 1", {"since": since})
    return hashlib.sha256(f"{capability} {oldest}".encode()).hexdigest()[:16]


def _note_fall(folder: Path, capability: str, rung: Rung) -> None:
    """Otherwise the loss of receipts.db would undo the fall."""
    falls = load_falls(folder).model_dump()
    falls["rungs"][capability] = rung
    replace_file(folder / FALLS_FILE, _HEADER + tomli_w.dumps(falls))


def threshold_as_evidence(rung: Rung) -> dict[str, Any]:
    return {"source": "bar", "rung": rung, **THRESHOLDS[rung]._asdict()}


def _sample(store: ReceiptStore, capability: str, measure: str, after: int, window: int) -> Sample:
    hits, total = _MEASURES[measure]
    rows = store.query(
        f"""SELECT {hits}, {total}, receipt FROM tallies CROSS JOIN entries USING (seq)
            WHERE capability = :capability AND {total} > 0 AND seq > :after ORDER BY seq DESC LIMIT :window""",
        {"capability": capability, "after": after, "window": window},
    )
    share = Share(sum(row[0] for row in rows), sum(row[1] for row in rows), len(rows))
    return Sample(measure, share, rows[-1][2] if rows else None, rows[0][2] if rows else None)
