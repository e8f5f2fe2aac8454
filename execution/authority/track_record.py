"""A read's recent track record, and the demotion that follows by itself when that is poor."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import tomli_w

from ...planner.guesses import GUESSES
from ...policy.authority.ladder import Rung, below
from ...policy.authority.thresholds import PROMOTION_WINDOW, THRESHOLDS, demotion_reason
from ..receipts.entry import ReceiptEntry
from ..receipts.store import ReceiptStore
from ..storage.text_files import replace_file
from .samples import Grounds, Sample, demotion_samples, sample
from .state import DEMOTIONS_FILE, Authority, current, load_demotions

_HEADER = "# Where the layer demoted itself. It counts only if the receipts are lost, and can only narrow authority.\n"
log = logging.getLogger("hermes_planner")


def record_for_promotion(store: ReceiptStore, authority: Authority, capability: str) -> Sample:
    """A read's recent precision. What came before a self-demotion does not count towards undoing it."""
    demotion = authority.demotions.get(capability)
    return sample(store, capability, "precision", PROMOTION_WINDOW, demotion.seq if demotion else 0)


def demote_automatically(folder: Path, starting: Mapping[str, Rung], capabilities: Iterable[str]) -> None:
    """Demotes each read whose record is poor. The receipt is the demotion, and authority.toml is not touched."""
    store, authority = ReceiptStore(folder), current(folder, starting)
    for capability in capabilities:
        rung, change = authority.rung_of(capability), authority.changes.get(capability)
        # A guess that is only rehearsed does no harm, and it is expected to miss.
        if not (lower := below(rung)) or (capability in GUESSES and rung != "brief"):
            continue
        since = change.seq if change else 0
        precision, taken = demotion_samples(store, capability, since)
        if reason := demotion_reason(precision.share, taken.share, rung):
            opening = ReceiptEntry.opening(
                _receipt_id(store, capability, since),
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
            store.settle(opening, "completed")
            _note_demotion(folder, capability, lower)
            log.warning("planner: %s demoted itself to %s: %s", capability, lower, reason)


def _receipt_id(store: ReceiptStore, capability: str, since: int) -> str:
    """An id that is the same in every process that sees this demotion, so that the store keeps one receipt."""
    oldest = store.query("SELECT hash FROM entries WHERE seq >= :since ORDER BY seq LIMIT 1", {"since": since})
    return hashlib.sha256(f"demote {capability} {oldest}".encode()).hexdigest()[:16]


def _note_demotion(folder: Path, capability: str, rung: Rung) -> None:
    """Notes a demotion in demotions.toml, so that it outlasts the loss of receipts.db."""
    demotions = load_demotions(folder).model_dump()
    demotions["rungs"][capability] = rung
    replace_file(folder / DEMOTIONS_FILE, _HEADER + tomli_w.dumps(demotions))


def threshold_as_evidence(rung: Rung) -> Grounds:
    return {"source": "threshold", "rung": rung, **THRESHOLDS[rung]._asdict()}
