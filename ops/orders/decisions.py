"""A person's yes or no to one held action."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...execution.write import locks
from ...execution.write.desk import record_result
from ...execution.write.entries import excerpt
from ...execution.write.ledger import Ledger
from ...execution.write.records import QUESTION, Action
from ...execution.write.targets import first_change
from ...planner.errors import PlannerError, Refusal
from ...policy.lanes import Standing
from ..person import operator
from . import lanes
from .requests import spelled_out
from .runner import ready_to_run

_PAST_DECIDING = {
    "done": "was already approved and carried out",
    "failed": "was already approved and tried",
    "granted": "was already approved",
    "answered": "was already answered",
    "running": "is being carried out now",
    "unknown": "was started once and its outcome is unknown, so it is never retried; check its target",
    "rejected": "was already rejected",
    "expired": "has expired; ask for the work again",
    "stale": "is out of date, since its target changed; ask for the work again",
    "withdrawn": "was withdrawn when its order ended",
    "proposed": "is only a preview, and never runs",
}


def approve(ledger: Ledger, action: Action, answer: str | None) -> Action:
    """The action as it then stands: `stale` if its target changed, and then nothing has run."""
    with _deciding(ledger, action, ["waiting"]):
        if (action.call.tool == QUESTION) != bool(answer and answer.strip()):
            needs = "is a question; give --answer TEXT" if action.call.tool == QUESTION else "takes no --answer"
            raise PlannerError(f"action {action.id} {needs}")
        if answer:
            text = spelled_out(answer.strip(), tuple(action.call.arguments["choices"]))
            return _decide(ledger, action, state="answered", result=excerpt(text))
        if ledger.rungs.of(action.call.tool).rung == "propose":
            raise Refusal(f"{action.call.tool} stands at rung propose, so nothing of it runs; `promote` it first")
        if action.preview.pinned is None:
            return _decide(ledger, action, state="granted", expires=time.time() + action.expires - action.created)
        return _carry_out(ledger, action)


def reject(ledger: Ledger, action: Action, reason: str | None) -> Action:
    """A grant that is not used yet can be taken back. A rejection also closes its tool's lane."""
    with _deciding(ledger, action, ["waiting", "granted"]):
        decided = {"decided": time.time(), "decided_by": operator(), "result": excerpt(reason or "")}
        rejected = ledger.actions.change(action.id, ["waiting", "granted"], state="rejected", reported=False, **decided)
        if rejected is None:
            raise _too_late(ledger, action)
    if ledger.rungs.of(action.call.tool).rung == "trust":
        lanes.move(ledger, action.call.tool, Standing(), "demote", f"action {action.id} was rejected")
    return rejected


@contextmanager
def _deciding(ledger: Ledger, action: Action, states: list[str]) -> Iterator[None]:
    if action.state not in states:
        raise _too_late(ledger, action)
    with locks.claim(ledger.folder, action.id) as is_ours:
        if not is_ours:
            raise Refusal(f"action {action.id} is being decided by another process")
        yield


def _carry_out(ledger: Ledger, action: Action) -> Action:
    # Loading the tools takes seconds, so the target is looked at after it, just before the call.
    with ready_to_run(ledger.home, action) as run:
        if change := first_change(action.preview.targets):
            if stale := ledger.actions.change(action.id, ["waiting"], state="stale", result=change):
                return stale
            raise _too_late(ledger, action)
        running = _decide(ledger, action, state="running")
        result = run()
    if result is None:
        died = "the tool's process ended without a result; check the target, since it is never retried"
        return ledger.actions.change(action.id, state="unknown", result=died) or running
    return record_result(ledger, running, result)


def _decide(ledger: Ledger, action: Action, **fields: Any) -> Action:
    ledger.confirm_receipt(action)
    if time.time() >= action.expires:
        raise Refusal(f"action {action.id} {_PAST_DECIDING['expired']}")
    decided = ledger.actions.change(action.id, ["waiting"], decided=time.time(), decided_by=operator(), **fields)
    if decided is None:
        raise _too_late(ledger, action)
    return decided


def _too_late(ledger: Ledger, action: Action) -> Refusal:
    return Refusal(f"action {action.id} {_PAST_DECIDING[ledger.actions.find(action.id).state]}")
