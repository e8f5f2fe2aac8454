"""A person's changes to authority. Only commands import this; a turn has no way to write authority.toml."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from ...planner.errors import PlannerError
from ...policy.authority.ladder import READ_RUNGS, Rung, lowest
from ..read.catalog import STARTING_RUNGS
from ..receipts.entry import Entry, new_receipt_id
from ..receipts.store import ReceiptStore
from ..storage.atomic import replace_file
from ..storage.locking import locked
from .state import FILE, Authority, Grants, Rungs, combine, load_falls, load_grants, load_moves

_HEADER = "# Written by promote, demote, pause and resume. An edit by hand can narrow authority, and never widen it.\n"


@dataclass(frozen=True, kw_only=True)
class Change:
    verb: str
    actor: str
    reason: str
    evidence: Sequence[Any]
    capability: str = "layer"
    rung: Rung | None = None
    previous: Rung | None = None
    forced: bool = False

    def applied_to(self, grants: Grants) -> Grants:
        if self.rung:
            return grants.model_copy(update={"rungs": {**grants.rungs, self.capability: self.rung}})
        return grants.model_copy(update={"paused": self.verb == "pause"})

    def opening(self, receipt: str, decision: str | None = None) -> Entry:
        return Entry.opening(
            receipt,
            actor=self.actor,
            capability=self.capability,
            asked=self.verb if self.capability == "layer" else f"{self.verb} {self.capability}",
            rung=self.rung,
            evidence=list(self.evidence),
            decision=decision or self.verb,
            reason=self.reason,
            dry_run=False,
            **({"previous": self.previous, "forced": self.forced} if self.rung else {}),
        )


@contextmanager
def deciding(folder: Path) -> Iterator[None]:
    """One command at a time, so that two cannot both climb from the same rung or lose each other's change."""
    with locked(folder / "authority.lock"):
        yield


def strictly(folder: Path) -> Authority:
    """For widening. Raises if any part of authority cannot be read."""
    return combine(load_grants(folder), load_moves(folder), load_falls(folder))


def at_most(folder: Path) -> Authority:
    """For narrowing. What cannot be read is taken to agree with what can."""
    grants, moves, falls = None, None, Rungs()
    with suppress(PlannerError):
        falls = load_falls(folder)
    with suppress(PlannerError):
        grants = load_grants(folder)
    with suppress(PlannerError):
        moves = load_moves(folder)
    if grants and moves is not None:
        return combine(grants, moves, falls)
    recorded = {move.capability: move.rung for move in moves or () if move.rung in READ_RUNGS}
    if grants:  # A self-demotion is not in authority.toml, and `demote` must not start from above it.
        recorded = {**grants.rungs} | {
            name: lowest(rung, grants.rungs.get(name, rung)) for name, rung in falls.rungs.items()
        }
    return Authority({**STARTING_RUNGS, **recorded})


def is_firmly_paused(folder: Path) -> bool:
    """In both the file and the receipts, so that neither an edit nor a lost store ends the pause."""
    with suppress(PlannerError):
        return load_grants(folder).paused and combine(Grants(), load_moves(folder), Rungs()).paused
    return False


def widen(folder: Path, change: Change) -> str:
    """It takes effect with the closing entry, so a failure at any step leaves authority as it was."""
    receipt = new_receipt_id()
    with ReceiptStore(folder).around(change.opening(receipt)):
        _save(folder, change)
    return receipt


def narrow(folder: Path, change: Change) -> tuple[str | None, list[str]]:
    """The receipt, and what went wrong on the way. Either the receipt or the file is enough to narrow."""
    receipt, problems = new_receipt_id(), []
    try:
        ReceiptStore(folder).settle(change.opening(receipt), "completed")
    except PlannerError as error:
        receipt, problems = "", [f"it left no receipt: {error}"]
    try:
        _save(folder, change)
    except (PlannerError, OSError) as error:
        if not receipt:
            raise PlannerError(f"{error}; and {problems[0]}") from error
        problems.append(f"it is recorded in the receipts alone: {error}")
    return receipt or None, problems


def record_refusal(folder: Path, change: Change) -> None:
    ReceiptStore(folder).settle(change.opening(new_receipt_id(), "refuse"), "refused")


def _save(folder: Path, change: Change) -> None:
    replace_file(folder / FILE, _HEADER + tomli_w.dumps(change.applied_to(load_grants(folder)).model_dump()))
