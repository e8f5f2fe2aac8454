"""A person's yes or no to a held action. A prompt, a chat and the command line all decide through here."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...planner.errors import PlannerError, Refusal
from ...policy.authority.trust import MAX_TRUST_S
from ..installed.cron import read_jobs
from ..write import locks
from ..write.entries import excerpt
from ..write.queue import WriteQueue
from ..write.records import QUESTION, Action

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


def check(queue: WriteQueue, actions: Sequence[Action], answer: str | None = None) -> None:
    """Raises, before anything runs, unless each can be approved."""
    for action in actions:
        if action.state != "waiting":
            raise too_late(queue, action)
        if (action.call.tool == QUESTION) != bool(answer and answer.strip()):
            needs = "is a question; give --answer TEXT" if action.call.tool == QUESTION else "takes no --answer"
            raise PlannerError(f"action {action.id} {needs}")
        if not answer and queue.rungs.of(action.call.tool).rung == "propose":
            raise Refusal(f"{action.call.tool} is at rung propose, so nothing of it runs; `promote` it first")
        job = action.call.job
        if job and action.preview.pinned is None and not any(each.id == job.id for each in read_jobs(queue.home)):
            raise Refusal(f"only a run of job {job.name} can make this call, and that job is gone; ask in a chat")


def approve(
    queue: WriteQueue, action: Action, person: str, answer: str = "", carry_out: Callable[[], Action] | None = None
) -> Action:
    """Answers a question, or runs the call with `carry_out`. Failing both, its conversation may make the call once."""
    with _deciding(queue, queue.actions.find(action.id), ["waiting"]):
        if answer:
            return decide(queue, action, person, state="answered", result=excerpt(answer))
        if carry_out and action.preview.pinned is not None:
            return carry_out()
        lifetime_s = MAX_TRUST_S if action.call.job else action.expires - action.created  # Its next run may be far off.
        return decide(queue, action, person, state="granted", expires=time.time() + lifetime_s)


def reject(queue: WriteQueue, action: Action, person: str, reason: str | None) -> Action:
    """A grant that is not used yet can be taken back. A rejection also ends the trust in its tool."""
    from ..promotion import ladder  # Here, so that the queue works even if this does not load.

    with _deciding(queue, action, ["waiting", "granted"]):
        decided = {"decided": time.time(), "decided_by": person, "result": excerpt((reason or "").strip())}
        rejected = queue.actions.change(action.id, ["waiting", "granted"], state="rejected", reported=False, **decided)
        if rejected is None:
            raise too_late(queue, action)
    ladder.revoke_trust(queue.home, action.call.tool, person, f"action {action.id} was rejected")
    return rejected


@contextmanager
def _deciding(queue: WriteQueue, action: Action, states: list[str]) -> Iterator[None]:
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
