"""Makes a person's changes to authority, for reads and writes alike. No turn imports this, so none can widen it.

Authority widens only with a complete receipt, and narrows even if no receipt can be written.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...planner.errors import PlannerError, Refusal
from ...policy.authority.ladder import Rung, below, label
from ..authority import state
from ..authority.samples import Grounds
from ..receipts.entry import ReceiptEntry
from ..receipts.store import ReceiptStore, StoreError, recorded
from ..storage.home import data_folder
from ..storage.locking import locked
from .promotable import is_read
from .rungs import Change, Promotion, ReadRungs, WriteRungs


class ChangeResult(NamedTuple):
    change: Change
    receipt: str | None = None
    problems: tuple[str, ...] = ()
    was_needed: bool = True
    """False if authority already was as the change would leave it."""


def promote(home: Path, asked: Promotion, run_suite: Callable[[], Grounds]) -> ChangeResult:
    """Goes one rung up. `run_suite` runs the golden suite and says whether it `passed`. A refusal has a receipt too."""
    name, rungs = asked.capability, _rungs_of(home, asked.capability)
    rung, _ = standing = rungs.standing(name)
    known: dict[str, Any] = {"actor": asked.actor, "capability": name, "previous": rung, "forced": False}
    try:
        # The suite takes seconds. It runs before the lock, which must never keep a pause waiting.
        suites = [run_suite()] if not rungs.next_rung(asked)[1] or asked.force else []
        with _one_at_a_time(home):
            if rungs.standing(name) != standing:
                raise Refusal(f"the rung of {name} changed while the golden suite ran; see `report`, then try again")
            change, lacking = rungs.next_rung(asked)
            known["evidence"] = (*suites, *change.evidence)
            missing = [] if asked.force else lacking
            if not (all(suite["passed"] for suite in suites) and (suites or missing)):
                missing = ["a passing golden suite (`eval` shows what fails)", *missing]
            if missing:
                raise Refusal(f"{name} stays at {label(rung)}; for {change.rung} it needs {' and '.join(missing)}")
            reason = asked.reason or f"the golden suite passes, and its track record is enough for {change.rung}"
            return _widen(home, rungs, change.model_copy(update=known | {"reason": reason, "forced": bool(lacking)}))
    except Refusal as refusal:
        refused = _opening(Change(decision="refuse", reason=str(refusal), rung=rung, **known))
        ReceiptStore(data_folder(home)).settle(ReceiptEntry.opening(**refused), "refused")
        raise


def demote(home: Path, name: str, actor: str, reason: str, only_from: Rung | None = None) -> ChangeResult:
    """Goes one rung down. It needs no evidence and no sound config."""
    rungs = WriteRungs(home) if only_from else _rungs_of(home, name)
    with _one_at_a_time(home):
        rung, _ = rungs.standing(name)
        lower = below(rung) if only_from in (None, rung) else None
        change = _commanded("demote", actor, reason, capability=name, previous=rung, rung=lower or rung, forced=False)
        return _narrow(home, rungs, change) if lower else ChangeResult(change, was_needed=False)


def pause(home: Path, actor: str, reason: str) -> ChangeResult:
    change = _commanded("pause", actor, reason)
    with _one_at_a_time(home):
        is_paused = state.is_firmly_paused(data_folder(home))
        return ChangeResult(change, was_needed=False) if is_paused else _narrow(home, ReadRungs(home), change)


def resume(home: Path, actor: str, reason: str) -> ChangeResult:
    with _one_at_a_time(home):
        authority = state.load(data_folder(home))
        change = _commanded("resume", actor, reason, {"source": "ladder", **authority.rungs})
        return _widen(home, ReadRungs(home), change) if authority.paused else ChangeResult(change, was_needed=False)


def _rungs_of(home: Path, name: str) -> ReadRungs | WriteRungs:
    return ReadRungs(home) if is_read(name, data_folder(home)) else WriteRungs(home)


def _one_at_a_time(home: Path) -> AbstractContextManager[None]:
    """Keeps two commands from starting at the same rung, or losing each other's change."""
    return locked(data_folder(home) / "authority.lock")


def _commanded(
    verb: Literal["demote", "pause", "resume"], actor: str, reason: str, *more: Grounds, **fields: Any
) -> Change:
    return Change(
        decision=verb, actor=actor, reason=reason, evidence=({"source": "operator", "command": verb}, *more), **fields
    )


def _opening(change: Change) -> dict[str, Any]:
    verb = "promote" if change.decision == "refuse" else change.decision
    asked = f"{verb} {change.capability}" if change.rung else verb
    return {"asked": asked, **change.model_dump(mode="json", exclude_none=True)}


def _widen(home: Path, rungs: ReadRungs | WriteRungs, change: Change) -> ChangeResult:
    """Stores a change that counts only once its receipt is closed, so that a failure leaves authority as it was."""
    # authority.toml needs no transaction, since it grants nothing that the receipts do not.
    transaction = rungs.queue.db.transaction() if isinstance(rungs, WriteRungs) else nullcontext()
    with transaction, recorded(home, **_opening(change)) as receipt:
        rungs.save(change, receipt)
    halt = state.current(data_folder(home)).halt if isinstance(rungs, ReadRungs) else None
    return ChangeResult(change, receipt, (halt,) if halt else ())


def _narrow(home: Path, rungs: ReadRungs | WriteRungs, change: Change) -> ChangeResult:
    """Stores a change wherever it can be stored."""
    problems: tuple[str, ...] = ()
    try:
        with recorded(home, **_opening(change)) as receipt:
            try:
                rungs.save(change, receipt)
            except (PlannerError, OSError) as error:
                if isinstance(rungs, WriteRungs):  # Only a read's rung follows the receipts too.
                    raise
                problems = (f"it is recorded in the receipts alone: {error}",)
    except StoreError as error:
        rungs.save(change, None)
        return ChangeResult(change, None, (f"it left no receipt, or only an open one: {error}",))
    return ChangeResult(change, receipt, problems)
