"""A person's yes or no to one held action."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from ...execution.authority import ladder
from ...execution.hermes.gate.rehearsal import rehearse
from ...execution.write import locks
from ...execution.write.admission import record_result
from ...execution.write.entries import excerpt
from ...execution.write.preview import edit_preview, shows_all_of
from ...execution.write.queue import WriteQueue
from ...execution.write.records import QUESTION, Action, Preview
from ...execution.write.targets import first_change, look_at
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.writes import FILE_TOOLS
from ..terminal.person import operator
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
    "refused": "was refused, and never runs",
    "proposed": "is only a preview, and never runs",
}


def approve(queue: WriteQueue, action: Action, answer: str | None) -> Action:
    """The action as it then stands: if `stale` or `refused`, nothing has run."""
    with _deciding(queue, action, ["waiting"]):
        if (action.call.tool == QUESTION) != bool(answer and answer.strip()):
            needs = "is a question; give --answer TEXT" if action.call.tool == QUESTION else "takes no --answer"
            raise PlannerError(f"action {action.id} {needs}")
        if answer:
            text = spelled_out(answer.strip(), tuple(action.call.arguments["choices"]))
            return _decide(queue, action, state="answered", result=excerpt(text))
        if queue.rungs.of(action.call.tool).rung == "propose":
            raise Refusal(f"{action.call.tool} is at rung propose, so nothing of it runs; `promote` it first")
        if action.preview.pinned is None:
            return _decide(queue, action, state="granted", expires=time.time() + action.expires - action.created)
        return _carry_out(queue, action)


def reject(queue: WriteQueue, action: Action, reason: str | None) -> Action:
    """A grant that is not used yet can be taken back. A rejection also ends the trust in its tool."""
    with _deciding(queue, action, ["waiting", "granted"]):
        decided = {"decided": time.time(), "decided_by": operator(), "result": excerpt(reason or "")}
        rejected = queue.actions.change(action.id, ["waiting", "granted"], state="rejected", reported=False, **decided)
        if rejected is None:
            raise _too_late(queue, action)
    ladder.revoke_trust(queue.home, action.call.tool, operator(), f"action {action.id} was rejected")
    return rejected


@contextmanager
def _deciding(queue: WriteQueue, action: Action, states: list[str]) -> Iterator[None]:
    if action.state not in states:
        raise _too_late(queue, action)
    with locks.claim(queue.folder, action.id) as is_ours:
        if not is_ours:
            raise Refusal(f"action {action.id} is being decided by another process")
        yield


def _carry_out(queue: WriteQueue, action: Action) -> Action:
    is_edit = action.call.tool in FILE_TOOLS
    # Loading the tools takes seconds, so the target is looked at after it, just before the call.
    with ready_to_run(queue.home, action) as run, locks.editing(queue.folder) if is_edit else nullcontext():
        fresh = _previewed_again(action) if is_edit else action.preview
        if cause := _why_stale(queue, action, fresh) or fresh.refusal:
            state = "refused" if cause == fresh.refusal else "stale"
            if stopped := queue.actions.change(action.id, ["waiting"], state=state, result=excerpt(cause)):
                return stopped
            raise _too_late(queue, action)
        shown = action.preview.model_copy(update={"targets": fresh.targets})
        running = _decide(queue, action, state="running", preview=shown)
        if (result := run()) is not None:
            return record_result(queue, running, result)
    died = "the tool's process ended without a result; check the target, since it is never retried"
    return queue.actions.change(action.id, state="unknown", result=died) or running


def _previewed_again(action: Action) -> Preview:
    """Its pinned paths are absolute already."""
    return edit_preview(action.call, rehearse(str, action.call.tool, action.preview.pinned or {}), ())


def _why_stale(queue: WriteQueue, action: Action, fresh: Preview) -> str | None:
    """An edit outlives other edits that passed the gate, as long as it still does just what the person saw."""
    change = first_change(action.preview.targets)
    if not change or action.call.tool not in FILE_TOOLS:
        return change
    if not all(queue.was_edited_only_by_us(then, look_at(then.path)) for then in action.preview.targets):
        return change
    if fresh.refusal or not shows_all_of(action.preview, fresh):
        return "another approved edit changed its file, so it would no longer do what its preview showed"
    return None


def _decide(queue: WriteQueue, action: Action, **fields: Any) -> Action:
    queue.confirm_receipt(action)
    if time.time() >= action.expires:
        raise Refusal(f"action {action.id} {_PAST_DECIDING['expired']}")
    decided = queue.actions.change(action.id, ["waiting"], decided=time.time(), decided_by=operator(), **fields)
    if decided is None:
        raise _too_late(queue, action)
    return decided


def _too_late(queue: WriteQueue, action: Action) -> Refusal:
    return Refusal(f"action {action.id} {_PAST_DECIDING[queue.actions.find(action.id).state]}")
