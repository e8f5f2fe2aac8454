"""Finds the held actions that a person names, and runs the approved ones in place of a turn that no longer waits."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from ...execution.approvals import decisions
from ...execution.hermes.gate.rehearsal import rehearse
from ...execution.write import locks, workspace
from ...execution.write.entries import excerpt
from ...execution.write.preview import after_refusal, edit_preview, shows_all_of
from ...execution.write.queue import WENT_AHEAD, WriteQueue
from ...execution.write.records import Action, Preview, TrustedCommand, WorkspaceApproval
from ...execution.write.running import ActionRun
from ...execution.write.targets import first_change, look_at
from ...planner.errors import Refusal
from ...policy.authority.writes import FILE_TOOLS
from .requests import spelled_out
from .runner import ready_to_run


class Decided(NamedTuple):
    held: Action
    """As it was. Its arguments and preview are erased once it is over."""
    action: Action
    """As it now stands: if `stale` or `refused`, it did not do its work."""


def named(
    queue: WriteQueue, ids: Sequence[str], is_rejection: bool
) -> tuple[list[Action], set[str], list[TrustedCommand]]:
    """The actions, oldest first; which of them were named singly, and not by their order's id; and each Always."""
    found: dict[str, Action] = {}
    singly, trusted = set(), []
    for id in ids:
        is_action = queue.actions.starting_with(id)
        if is_rejection and not is_action and queue.commands.starting_with(id):
            trusted.append(queue.commands.find(id))
        elif not is_action and queue.orders.starting_with(id):
            order = queue.orders.find(id)
            if not (waiting := queue.actions_of(order.id, "waiting")):
                raise Refusal(f"order {order.id} has no action waiting")
            found |= {action.id: action for action in waiting}
        else:
            action = queue.actions.find(id)
            found[action.id] = action
            singly.add(action.id)
    return sorted(found.values(), key=lambda action: action.created), singly, trusted


def approve(queue: WriteQueue, actions: Sequence[Action], person: str, answer: str | None = None) -> Iterator[Decided]:
    """It stops at one that did not run, since the later ones may depend on it."""
    for held in actions:
        yield Decided(held, action := _approve(queue, held, person, answer))
        if action.state not in WENT_AHEAD:
            return


def approve_task(queue: WriteQueue, approval: WorkspaceApproval, chosen: Sequence[Action]) -> Iterator[Decided]:
    """The chosen actions, and in their turn the others that wait and that the approval covers."""
    went_ahead, chosen_ids = False, {action.id for action in chosen}
    try:
        for held in queue.actions_of(approval.conversation, "waiting"):
            if (is_covered := held.id not in chosen_ids) and not workspace.covering(queue, held):
                continue
            action = _approve(queue, held, approval.decided_by, None, approval, is_covered)
            went_ahead |= action.state in WENT_AHEAD
            yield Decided(held, action)
            if action.state not in WENT_AHEAD:
                break
    finally:
        if chosen and not went_ahead:
            queue.end_approval(approval, "the action that it was given on did not run")


def _approve(
    queue: WriteQueue,
    action: Action,
    person: str,
    answer: str | None,
    approval: WorkspaceApproval | None = None,
    is_covered: bool = False,
) -> Action:
    text = spelled_out(answer.strip(), tuple(action.call.arguments["choices"])) if answer else ""
    carry_out = partial(_carry_out, queue, action, person, approval, is_covered)
    return decisions.approve(queue, action, person, text, carry_out)


def _carry_out(
    queue: WriteQueue, action: Action, person: str, approval: WorkspaceApproval | None, is_covered: bool
) -> Action:
    is_edit, approval = action.call.tool in FILE_TOOLS, approval or workspace.approval_for(queue, action)
    # Loading the tools takes seconds, so the target is looked at after it, just before the call.
    with ready_to_run(queue.home, action) as call_tool, ExitStack() as stack:
        if approval:
            stack.enter_context(locks.working(queue.folder, action.owner))
        if is_edit:
            stack.enter_context(locks.editing(queue.folder))
        fresh = _previewed_again(action) if is_edit else action.preview
        if cause := _why_stale(queue, action, fresh) or fresh.refusal:
            state = "refused" if cause == fresh.refusal else "stale"
            if stopped := queue.actions.change(action.id, ["waiting"], state=state, result=excerpt(cause)):
                return stopped
            raise decisions.too_late(queue, action)
        run = ActionRun(queue, action.model_copy(update={"is_covered": is_covered}), stack, approval)
        shown = action.preview.model_copy(update={"targets": fresh.targets})
        task = {"task": approval and approval.id, "is_covered": is_covered}
        run.action = decisions.decide(queue, action, person, state="running", preview=shown, **task)
        if (result := call_tool(run.arguments)) is not None:
            if refusal := run.finish(result).refusal:
                _hold_again(queue, action, refusal)
            return run.action
    died = "the tool's process ended without a result; check the target, since it is never retried"
    return queue.actions.change(action.id, state="unknown", result=died) or run.action


def _hold_again(queue: WriteQueue, action: Action, refusal: str) -> None:
    known = action.model_dump(include={"foreseen", "plan", "workspace", "scripts"})
    queue.enter(
        Action.new(action.call, after_refusal(action.preview, refusal), action.expires - action.created, **known)
    )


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
