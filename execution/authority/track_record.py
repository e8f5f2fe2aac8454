"""A read's recent track record, and the demotion that follows by itself when that is poor."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import tomli_w

from ...policy.authority.ladder import Rung, below
from ...policy.authority.thresholds import DEMOTION_WINDOW, PROMOTION_WINDOW, THRESHOLDS, Share, demotion_reason
from ..receipts.store import ReceiptStore
from ..storage.atomic import replace_file
from .governed import Grounds
from .records import AuthorityChange
from .state import DEMOTIONS_FILE, Authority, current, load_demotions

_MEASURES = {"precision": ("confirmed", "planned"), "taken": ("briefed - read_again", "briefed")}
_HEADER = "# Where the layer demoted itself. It counts only if the receipts are lost, and can only narrow authority.\n"


class Sample(NamedTuple):
    measure: str
    share: Share
    first: str | None
    last: str | None
    """The ids of the oldest and the newest receipt in it."""

    def as_evidence(self) -> Grounds:
        return {
            "source": "receipts",
            "measure": self.measure,
            **self.share.as_json(),
            "from": self.first,
            "to": self.last,
        }


def record_for_promotion(store: ReceiptStore, authority: Authority, capability: str) -> Sample:
    """What came before a self-demotion does not count towards undoing it."""
    demotion = authority.demotions.get(capability)
    return _sample(store, capability, "precision", demotion.seq if demotion else 0, PROMOTION_WINDOW)


def demote_automatically(folder: Path, starting: Mapping[str, Rung], capabilities: Iterable[str]) -> None:
    """The receipt is the demotion: `current` reads it, and no file that grants authority is touched."""
    store, authority = ReceiptStore(folder), current(folder, starting)
    for capability in capabilities:
        rung, change = authority.rung_of(capability), authority.changes.get(capability)
        if not (lower := below(rung)):
            continue
        since = change.seq if change else 0
        precision, taken = (_sample(store, capability, measure, since, DEMOTION_WINDOW) for measure in _MEASURES)
        if reason := demotion_reason(precision.share, taken.share, rung):
            lowered = AuthorityChange(
                actor="planner",
                capability=capability,
                asked=f"demote {capability}",
                decision="demote",
                reason=reason,
                evidence=(precision.as_evidence(), taken.as_evidence(), threshold_as_evidence(rung)),
                previous=rung,
                rung=lower,
                forced=False,
            )
            store.settle(lowered.opening(_receipt_id(store, capability, since)), "completed")
            _note_demotion(folder, capability, lower)


def _receipt_id(store: ReceiptStore, capability: str, since: int) -> str:
    """The same in every process that sees this demotion, so the store keeps one receipt; another machine's differs."""
    oldest = store.query("SELECT hash FROM entries WHERE seq >= :since ORDER BY seq LIMIT 1", {"since": since})
    return hashlib.sha256(f"{capability} {oldest}".encode()).hexdigest()[:16]


def _note_demotion(folder: Path, capability: str, rung: Rung) -> None:
    """Otherwise the loss of receipts.db would undo the demotion."""
    demotions = load_demotions(folder).model_dump()
    demotions["rungs"][capability] = rung
    replace_file(folder / DEMOTIONS_FILE, _HEADER + tomli_w.dumps(demotions))


def threshold_as_evidence(rung: Rung) -> Grounds:
    return {"source": "threshold", "rung": rung, **THRESHOLDS[rung]._asdict()}


def _sample(store: ReceiptStore, capability: str, measure: str, after: int, window: int) -> Sample:
    hits, total = _MEASURES[measure]
    rows = store.query(
        f"""SELECT {hits}, {total}, receipt FROM tallies CROSS JOIN entries USING (seq)
            WHERE capability = :capability AND {total} > 0 AND seq > :after ORDER BY seq DESC LIMIT :window""",
        {"capability": capability, "after": after, "window": window},
    )
    share = Share(sum(row[0] for row in rows), sum(row[1] for row in rows), len(rows))
    return Sample(measure, share, rows[-1][2] if rows else None, rows[0][2] if rows else None)
