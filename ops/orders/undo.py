"""Takes back what an action, an approved task, an order or an earlier undo did to the files."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ...execution.authority.governed import GovernedAction
from ...execution.receipts.entry import new_receipt_id
from ...execution.write import locks
from ...execution.write.confinement.copies import hash_of
from ...execution.write.queue import WriteQueue
from ...execution.write.records import PERMISSION, QUESTION, Action, WorkspaceApproval
from ...execution.write.undo.journal import Journal
from ...execution.write.undo.restoring import Restoration, credentials_in, restorations, restore
from ...execution.write.undo.versions import CannotSave
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.writes import FILE_TOOLS

_MAX_CITED = 200


class Undoable(NamedTuple):
    """What an id stands for."""

    id: str
    conversation: str
    actions: list[Action]
    approvals: list[WorkspaceApproval]
    is_an_undo: bool = False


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
    start = prefix.strip().lower()
    undos = [id for id in Journal(queue.folder).actions() if start and id.startswith(start)] if not found else []
    if len(undos) == 1:
        return Undoable(undos[0], undos[0], [], [], is_an_undo=True)
    if len(found) != 1:
        problem = "more than one id starts" if found or undos else "no action's, task's, order's or undo's id starts"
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
    journal, irreversible = Journal(queue.folder), []
    steps = list(filter(None, [journal.read(undoable.id)])) if undoable.is_an_undo else []
    for action in undoable.actions:
        if action.state == "running":
            raise Refusal(f"action {action.id} is still running; try again when it is over")
        has_run = action.state in ("done", "failed", "unknown") or (action.state == "refused" and action.is_covered)
        if not has_run or action.call.tool in (QUESTION, PERMISSION):
            continue
        if step := journal.read(action.id):
            steps.append(journal.after_a_crash(step) if step.after is None else step)
        reasons = [_what_stays(action, is_saved=bool(step))]
        if step and step.after is None:
            reasons.append("it was cut short, so its changes are inferred")
        if step and (credentials := sorted(credentials_in(steps[-1]))):
            reasons.append(f"no copy is kept of a credential file, so these stay as they are: {', '.join(credentials)}")
        irreversible += [Irreversible(action.id, action.preview.summary, reason) for reason in reasons if reason]
    return UndoPlan(restorations(steps, journal), irreversible)


def apply(queue: WriteQueue, prefix: str, person: str, skip_changed: bool) -> tuple[UndoPlan, str | None]:
    """What was found, and the receipt if any file was restored. It ends the task's approval."""
    with ExitStack() as stack:
        stack.enter_context(locks.working(queue.folder, find(queue, prefix).conversation))
        stack.enter_context(locks.editing(queue.folder))
        found = plan(queue, undoable := find(queue, prefix))
        files = [file for file in found.files if not file.is_left_alone]
        if len(files) < len(found.files) and not skip_changed:
            return found, None
        for approval in undoable.approvals:
            queue.end_approval(approval, "it was undone")
        return found, _restore(queue, undoable, files, person) if files else None


def _restore(queue: WriteQueue, undoable: Undoable, files: Sequence[Restoration], person: str) -> str:
    journal, receipt = Journal(queue.folder), new_receipt_id()
    wanted = ((file.path, file.wanted) for file in files if file.wanted and file.wanted.kind == "file")
    for path, version in wanted:
        if not (copy := journal.content(version)).exists() or hash_of(str(copy)) != version.content:
            raise PlannerError(f"the copy of {path} in {journal.folder} is gone or damaged, so nothing was restored")
    for action in undoable.actions:  # Once files are put back, a crashed step could no longer be worked out.
        if (step := journal.read(action.id)) and step.after is None:
            journal.end(journal.after_a_crash(step))
    # Nothing tells a task's change from what a person or a program wrote to the same file meanwhile.
    try:
        kept = journal.begin(receipt, (file.path for file in files), may_overfill=True)
    except CannotSave as error:
        raise Refusal(f"nothing was restored, since what it would replace cannot be kept: {error}") from error
    before = {file.path: file.now for file in files if file.now}
    journal.write(kept._replace(before=before, after={file.path: file.wanted for file in files if file.wanted}))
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
        restore(files, journal)
    return receipt


def _what_stays(action: Action, is_saved: bool) -> str | None:
    if action.call.tool in FILE_TOOLS:
        return None if is_saved else "its files were not saved, or are no longer kept"
    if action.call.tool != "terminal":
        return "it acts on something other than files"
    if not is_saved:
        return "no files were saved for it, or they are no longer kept"
    return None if action.is_covered else "it ran unconfined, so whatever it did outside the folder stays"
