"""A person's changes to authority, for reads and writes alike. Only commands import this, so no turn can widen it.

Authority widens only with a complete receipt, and narrows even if no receipt can be written.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Literal

from ...planner.errors import PlannerError, Refusal
from ...policy.authority.ladder import below, label
from ..authority import state
from ..authority.governed import Grounds, recorded
from ..authority.records import AuthorityChange, ChangeResult, Promotion
from ..receipts.entry import new_receipt_id
from ..receipts.store import ReceiptStore, StoreError
from ..storage.home import data_folder
from ..storage.locking import locked
from .promotable import is_read
from .reads import ReadAuthority
from .writes import WriteAuthority

RungStore = ReadAuthority | WriteAuthority
"""Where a capability's rung is kept, and how its next one is earned."""


def promote(home: Path, asked: Promotion, run_suite: Callable[[], Grounds]) -> ChangeResult:
    """One rung up. `run_suite` runs the golden suite, and says whether it `passed`. A refusal leaves a receipt too."""
    folder, name = data_folder(home), asked.capability
    rungs = _authority_of(home, name)
    rung = rungs.rung(name)
    change = partial(AuthorityChange, actor=asked.actor, capability=name, asked=f"promote {name}", previous=rung)
    evidence: tuple[Grounds, ...] = ()
    try:
        before, early = rungs.last_change(name), rungs.next_step(asked)
        # The suite takes seconds. It runs before the lock, which must never keep a pause waiting.
        suites = [run_suite()] if asked.force or not early.missing else []
        with _one_at_a_time(folder):
            if (rungs.rung(name), rungs.last_change(name)) != (rung, before):
                raise Refusal(f"the rung of {name} changed while the golden suite ran; see `report`, then try again")
            step = rungs.next_step(asked) if suites else early
            evidence = (*suites, *step.evidence)
            missing = ["a passing golden suite (`eval` shows what fails)" for suite in suites if not suite["passed"]]
            if missing := [*missing, *(() if asked.force else step.missing)]:
                raise Refusal(f"{name} stays at {label(rung)}; for {step.rung} it needs {' and '.join(missing)}")
            reason = asked.reason or f"the golden suite passes, and its track record is enough for {step.rung}"
            scope = step.model_dump(include={"rung", "paths", "expires"})
            promotion = change(decision="promote", reason=reason, evidence=evidence, forced=bool(step.missing), **scope)
            return _widen(folder, rungs, promotion)
    except Refusal as refusal:
        refused = change(decision="refuse", reason=str(refusal), evidence=evidence, rung=rung, forced=False)
        ReceiptStore(folder).settle(refused.opening(new_receipt_id()), "refused")
        raise


def demote(home: Path, name: str, actor: str, reason: str) -> ChangeResult:
    """One rung down. It needs no evidence and no sound config."""
    folder, rungs = data_folder(home), _authority_of(home, name)
    with _one_at_a_time(folder):
        return _demote(folder, rungs, name, actor, reason)


def revoke_trust(home: Path, tool: str, actor: str, reason: str) -> None:
    folder, rungs = data_folder(home), WriteAuthority(home)
    with _one_at_a_time(folder):
        if rungs.rung(tool) == "trust":
            _demote(folder, rungs, tool, actor, reason)


def pause(home: Path, actor: str, reason: str) -> ChangeResult:
    folder, change = data_folder(home), _commanded("pause", actor, reason)
    with _one_at_a_time(folder):
        if state.is_firmly_paused(folder):
            return ChangeResult(change, was_needed=False)
        return _narrow(folder, ReadAuthority(folder), change)


def resume(home: Path, actor: str, reason: str) -> ChangeResult:
    folder = data_folder(home)
    with _one_at_a_time(folder):
        authority = state.load(folder)
        change = _commanded("resume", actor, reason, {"source": "ladder", **authority.rungs})
        if not authority.paused:
            return ChangeResult(change, was_needed=False)
        return _widen(folder, ReadAuthority(folder), change)


def _authority_of(home: Path, name: str) -> RungStore:
    folder = data_folder(home)
    return ReadAuthority(folder) if is_read(name, folder) else WriteAuthority(home)


def _one_at_a_time(folder: Path) -> AbstractContextManager[None]:
    """So that two commands cannot both start from the same rung, or lose each other's change."""
    return locked(folder / "authority.lock")


def _commanded(verb: Literal["demote", "pause", "resume"], actor: str, reason: str, *more: Grounds) -> AuthorityChange:
    evidence: tuple[Grounds, ...] = ({"source": "operator", "command": verb}, *more)
    return AuthorityChange(actor=actor, capability="layer", asked=verb, decision=verb, reason=reason, evidence=evidence)


def _demote(folder: Path, rungs: RungStore, name: str, actor: str, reason: str) -> ChangeResult:
    rung = rungs.rung(name)
    step = {"capability": name, "asked": f"demote {name}", "previous": rung, "rung": below(rung) or rung}
    change = _commanded("demote", actor, reason).model_copy(update=step | {"forced": False})
    return _narrow(folder, rungs, change) if below(rung) else ChangeResult(change, was_needed=False)


def _widen(folder: Path, rungs: RungStore, change: AuthorityChange) -> ChangeResult:
    """It takes effect only after the closing entry, so a failure at any step leaves authority as it was."""
    with rungs.transaction(), recorded(folder, change) as receipt:
        rungs.save(change, receipt)
    halt = state.current(folder).halt if isinstance(rungs, ReadAuthority) else None
    return ChangeResult(change, receipt, (halt,) if halt else ())


def _narrow(folder: Path, rungs: RungStore, change: AuthorityChange) -> ChangeResult:
    problems: tuple[str, ...] = ()
    try:
        with recorded(folder, change) as receipt:
            try:
                rungs.save(change, receipt)
            except (PlannerError, OSError) as error:
                if not isinstance(rungs, ReadAuthority):  # Only a read's rung follows the receipts too.
                    raise
                problems = (f"it is recorded in the receipts alone: {error}",)
    except StoreError as error:
        rungs.save(change, None)
        return ChangeResult(change, None, (f"it left no receipt, or only an open one: {error}",))
    return ChangeResult(change, receipt, problems)
