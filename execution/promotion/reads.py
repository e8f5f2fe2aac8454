"""The ladder's rungs for reads: earned by precision, and kept in authority.toml."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import tomli_w

from ...planner.errors import PlannerError, Refusal
from ...policy.authority.ladder import Rung, above
from ...policy.authority.thresholds import shortfalls
from ..authority import state
from ..authority.records import AuthorityChange, NextStep, Promotion
from ..authority.track_record import record_for_promotion, threshold_as_evidence
from ..receipts.store import ReceiptStore
from ..storage.text_files import replace_file
from .promotable import readers, why_not_promotable

_HEADER = "# Written by promote, demote, pause and resume. An edit by hand can narrow authority, and never widen it.\n"


class ReadAuthority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def rung(self, name: str) -> Rung:
        return state.at_most(self._folder).rung_of(name)

    def last_change(self, name: str) -> object:
        return state.at_most(self._folder).changes.get(name)

    def next_step(self, asked: Promotion) -> NextStep:
        name = asked.capability
        if asked.paths or asked.lifetime_s is not None:
            raise PlannerError(f"--path and --for say where a write is trusted, and {name} is a read; leave them out")
        if obstacle := why_not_promotable(name, readers(self._folder)):
            raise Refusal(f"{name} stays at shadow: {obstacle}")
        authority = state.load(self._folder)
        if not (higher := above(authority.rung_of(name))):
            raise Refusal(f"{name} is already at brief, the highest rung for a read")
        if asked.history:
            return NextStep(rung=higher, evidence=(asked.history,))
        record = record_for_promotion(ReceiptStore(self._folder), authority, name)
        evidence = (record.as_evidence(), threshold_as_evidence(higher))
        return NextStep(rung=higher, evidence=evidence, missing=tuple(shortfalls(record.share, higher)))

    def transaction(self) -> AbstractContextManager[None]:
        """None is needed: the file grants nothing that the receipts do not."""
        return nullcontext()

    def save(self, change: AuthorityChange, receipt: str | None) -> None:
        grants = state.load_grants(self._folder).model_dump()
        if change.rung:
            grants["rungs"][change.capability] = change.rung
        else:
            grants["paused"] = change.decision == "pause"
        replace_file(self._folder / state.GRANTS_FILE, _HEADER + tomli_w.dumps(grants))
