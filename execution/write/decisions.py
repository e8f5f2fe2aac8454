"""Stores a person's yes or no to one held action, wherever it was given."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...planner.errors import Refusal
from ...policy.authority.trust import MAX_TRUST_S
from . import locks
from .entries import excerpt
from .queue import WriteQueue
from .records import Action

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
    "withdrawn": "was withdrawn, since its order ended or later runs of its job replaced it",
    "refused": "was refused, and never runs",
    "proposed": "is only a preview, and never runs",
}


def grant(queue: WriteQueue, action: Action, person: str) -> Action:
    """Lets the conversation make the call once. A job's next run may be weeks away."""
    lifetime_s = MAX_TRUST_S if action.call.job else action.expires - action.created
    return decide(queue, action, person, state="granted", expires=time.time() + lifetime_s)


def reject(queue: WriteQueue, action: Action, person: str, reason: str | None) -> Action:
    """A grant that is not used yet can be taken back. A rejection also ends the trust in its tool."""
    from ..authority import ladder  # Here, so that the queue works even if this does not load.

    with deciding(queue, action, ["waiting", "granted"]):
        decided = {"decided": time.time(), "decided_by": person, "result": excerpt((reason or "").strip())}
        rejected = queue.actions.change(action.id, ["waiting", "granted"], state="rejected", reported=False, **decided)
        if rejected is None:
            raise too_late(queue, action)
    ladder.revoke_trust(queue.home, action.call.tool, person, f"action {action.id} was rejected")
    return rejected


@contextmanager
def deciding(queue: WriteQueue, action: Action, states: list[str]) -> Iterator[None]:
    if action.state not in states:
        raise too_late(queue, action)
    with locks.claim(queue.folder, action.id) as is_ours:
        if not is_ours:
            raise Refusal(f"action {action.id} is being decided by another process")
        yield


def decide(queue: WriteQueue, action: Action, person: str, **fields: Any) -> Action:
    """Approves a waiting action. The caller holds its lock."""
    queue.confirm_receipt(action)
    if time.time() >= action.expires:
        raise Refusal(f"action {action.id} {_PAST_DECIDING['expired']}")
    decided = queue.actions.change(action.id, ["waiting"], decided=time.time(), decided_by=person, **fields)
    if decided is None:
        raise too_late(queue, action)
    return decided


def too_late(queue: WriteQueue, action: Action) -> Refusal:
    return Refusal(f"action {action.id} {_PAST_DECIDING[queue.actions.find(action.id).state]}")
