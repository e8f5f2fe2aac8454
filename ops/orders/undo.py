"""Takes back what an action, an approved task or an order did to the files."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ...execution.authority.governed import GovernedAction
from ...execution.receipts.entry import new_receipt_id
from ...execution.write import locks
from ...execution.write.queue import WriteQueue
from ...execution.write.records import PERMISSION, QUESTION, Action, WorkspaceApproval
from ...execution.write.undo.journal import Journal, JournalEntry
from ...execution.write.undo.restoring import Restoration, restorations, restore
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.writes import FILE_TOOLS

_MAX_CITED = 200
_NOT_BY_HAND = re.compile(r"/(?:\.git|node_modules|site-packages|__pycache__)/")


class Undoable(NamedTuple):
    """What an id stands for."""

    id: str
    conversation: str
    actions: list[Action]
    approvals: list[WorkspaceApproval]


class Irreversible(NamedTuple):
    action: str
    summary: str
    reason: str


class UndoPlan(NamedTuple):
    files: list[Restoration]
    irreversible: list[Irreversible]


class UndoReceipt(GovernedAction):
    undoes: str
    actions: tuple[str, ...]
    paths: tuple[str, ...]
    files: int


def find(queue: WriteQueue, prefix: str) -> Undoable:
    """An action of an approved task stands for the whole task."""
    found = [row for table in (queue.actions, queue.approvals, queue.orders) for row in table.starting_with(prefix)]
    if len(found) != 1:
        problem = "more than one id starts" if found else "no action's, task's or order's id starts"
        raise PlannerError(f"{problem} with {prefix!r}; `undo` lists what can be taken back")
    (row,) = found
    if not isinstance(row, Action | WorkspaceApproval):
        return Undoable(row.id, row.id, queue.actions_of(row.id), queue.approvals.where("owner = ?", row.id))
    task = row.id if isinstance(row, WorkspaceApproval) else row.task
    approvals = queue.approvals.where("id = ? OR json_extract(body, '$.action') = ?", task, row.id)
    tasks, given_on = {each.id for each in approvals}, {row.id, *(each.action for each in approvals)}
    actions = [action for action in queue.actions_of(row.owner) if action.id in given_on or action.task in tasks]
    return Undoable(row.id, row.owner, actions, approvals)


def plan(queue: WriteQueue, undoable: Undoable) -> UndoPlan:
    journal, steps, irreversible = Journal(queue.folder), [], []
    for action in undoable.actions:
        if action.state == "running":
            raise Refusal(f"action {action.id} is still running; try again when it is over")
        has_run = action.state in ("done", "failed", "unknown") or (action.state == "refused" and action.is_covered)
        if not has_run or action.call.tool in (QUESTION, PERMISSION):
            continue
        if step := journal.read(action.id):
            steps.append(journal.after_a_crash(step) if step.after is None else step)
        if step and step.after is None:
            unsure = (
                f"it was cut short, so its changes are inferred; what is replaced goes to {journal.aside(action.id)}"
            )
            irreversible.append(Irreversible(action.id, action.preview.summary, unsure))
        if reason := _what_stays(action, is_saved=bool(step)):
            if step and _of_unknown_author(action, step):
                reason += (
                    f"; a person's changes meanwhile look like its own, so copies go to {journal.aside(action.id)}"
                )
            irreversible.append(Irreversible(action.id, action.preview.summary, reason))
    return UndoPlan(restorations(steps, journal.versions), irreversible)


def apply(queue: WriteQueue, prefix: str, person: str, skip_changed: bool) -> tuple[UndoPlan, str | None]:
    """What was found, and the receipt if any file was restored. It ends the task's approval."""
    with ExitStack() as stack:
        stack.enter_context(locks.working(queue.folder, find(queue, prefix).conversation))
        stack.enter_context(locks.editing(queue.folder))
        found = plan(queue, undoable := find(queue, prefix))
        files = [file for file in found.files if not file.is_changed_since]
        if len(files) < len(found.files) and not skip_changed:
            return found, None
        for approval in undoable.approvals:
            queue.end_approval(approval, "it was undone")
        return found, _restore(queue, undoable, files, person) if files else None


def _restore(queue: WriteQueue, undoable: Undoable, files: Sequence[Restoration], person: str) -> str:
    journal, receipt = Journal(queue.folder), new_receipt_id()
    wanted = ((file.path, file.wanted) for file in files if file.wanted and file.wanted.kind == "file")
    if lost := next((path for path, version in wanted if not journal.versions.content(version).exists()), None):
        raise PlannerError(f"the saved copy of {lost} is gone from {journal.folder}, so nothing was restored")
    for action in undoable.actions:  # Once files are put back, a crashed step could no longer be worked out.
        if (step := journal.read(action.id)) and step.after is None:
            journal.set_aside(action.id, (step := journal.after_a_crash(step)).paths)
            journal.write(step)
        elif step:
            journal.set_aside(action.id, _of_unknown_author(action, step) & {file.path for file in files})
    record = UndoReceipt(
        actor=person,
        capability="undo",
        asked=f"undo {undoable.id} --apply",
        decision="undo",
        reason=f"{person} took it back",
        undoes=undoable.id,
        actions=tuple(action.id for action in undoable.actions[:_MAX_CITED]),
        paths=tuple(file.path.encode(errors="replace").decode() for file in files[:_MAX_CITED]),
        files=len(files),
    )
    with queue.receipts.around(record.opening(receipt)):
        restore(files, journal.versions)
    return receipt


def _of_unknown_author(action: Action, step: JournalEntry) -> set[str]:
    """Nothing tells what an unconfined command wrote from what a person saved while it ran."""
    is_unconfined = action.call.tool not in FILE_TOOLS and not action.is_covered
    return {path for path in step.after or () if is_unconfined and not _NOT_BY_HAND.search(path)}


def _what_stays(action: Action, is_saved: bool) -> str | None:
    if action.call.tool in FILE_TOOLS:
        return None if is_saved else "its files were not saved, or are no longer kept"
    if action.call.tool != "terminal":
        return "it acts on something other than files"
    if not is_saved:
        return "no files were saved for it, or they are no longer kept"
    return None if action.is_covered else "it ran unconfined, so whatever it did outside the folder stays"
