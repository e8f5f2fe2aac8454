"""Takes back what an action, an approved workspace, an order or an earlier undo did to the files."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ....planner.errors import PlannerError, Refusal
from ...receipts.entry import new_receipt_id
from ...receipts.store import recorded
from ..confinement.copies import hash_of
from ..queue import WriteQueue
from ..records import PERMISSION, QUESTION, Action, WorkspaceApproval
from .journal import Journal
from .restoring import Restoration, credentials_in, restorations, restore
from .versions import CannotSave

_MAX_CITED = 200


class Undoable(NamedTuple):
    """What an id stands for. An earlier undo has no actions, and a journal entry under its own id."""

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


def latest_undoable(queue: WriteQueue, count: int) -> list[Action]:
    """The latest actions whose files are saved. An approved workspace is there once, by its first action."""
    first = """id IN (SELECT id FROM (
        SELECT id, min(rowid) AS place FROM actions
        WHERE id IN (SELECT value FROM json_each(?)) AND state IN ('done', 'failed', 'unknown')
        GROUP BY coalesce(json_extract(body, '$.task'), id) ORDER BY place DESC LIMIT ?))"""
    return queue.actions.where(first, json.dumps([*Journal(queue).actions()]), count)[::-1]


def find_undoable(queue: WriteQueue, prefix: str) -> Undoable:
    """Finds what to take back. An action in an approved workspace stands for all that was done there."""
    found = [row for table in (queue.actions, queue.approvals, queue.orders) for row in table.starting_with(prefix)]
    start = prefix.strip().lower()
    undos = [id for id in Journal(queue).actions() if start and id.startswith(start)] if not found else []
    if len(undos) == 1:
        return Undoable(undos[0], undos[0], [], [])
    if len(found) != 1:
        problem = (
            "more than one id starts" if found or undos else "no action's, workspace's, order's or undo's id starts"
        )
        raise PlannerError(f"{problem} with {prefix!r}; `undo` lists what can be taken back")
    (row,) = found
    if not isinstance(row, Action | WorkspaceApproval):
        return Undoable(row.id, row.id, queue.actions_of(row.id), queue.approvals.where("owner = ?", row.id))
    own = row.id if isinstance(row, WorkspaceApproval) else row.approval
    approvals = queue.approvals.where("id = ? OR json_extract(body, '$.action') = ?", own, row.id)
    ids, given_on = {each.id for each in approvals}, {row.id, *(each.action for each in approvals)}
    actions = [action for action in queue.actions_of(row.owner) if action.id in given_on or action.approval in ids]
    return Undoable(row.id, row.owner, actions, approvals)


def plan_undo(queue: WriteQueue, undoable: Undoable) -> UndoPlan:
    journal, irreversible = Journal(queue), []
    entries = list(filter(None, [journal.read(undoable.id)])) if not undoable.actions else []
    for action in undoable.actions:
        if action.state == "running":
            raise Refusal(f"action {action.id} is still running; try again when it is over")
        has_run = action.state in ("done", "failed", "unknown") or (action.state == "refused" and action.is_covered)
        if not has_run or action.call.tool in (QUESTION, PERMISSION):
            continue
        if entry := journal.read(action.id):
            entries.append(journal.after_a_crash(entry) if entry.after is None else entry)
        reasons = [_what_stays(action, is_saved=bool(entry))]
        if entry and entry.after is None:
            reasons.append("it was cut short, so its changes are inferred")
        if entry and (credentials := sorted(credentials_in(entries[-1]))):
            reasons.append(f"no copy is kept of a credential file, so these stay as they are: {', '.join(credentials)}")
        irreversible += [Irreversible(action.id, action.preview.summary, reason) for reason in reasons if reason]
    return UndoPlan(restorations(entries, journal), irreversible)


def apply_undo(queue: WriteQueue, prefix: str, person: str, skip_changed: bool) -> tuple[UndoPlan, str | None]:
    """Restores the files and ends the workspace's approval. Gives what it found, and a receipt if it restored any."""
    with queue.working(find_undoable(queue, prefix).conversation), queue.editing():
        found = plan_undo(queue, undoable := find_undoable(queue, prefix))
        files = [file for file in found.files if not file.is_left_alone]
        if len(files) < len(found.files) and not skip_changed:
            return found, None
        for approval in undoable.approvals:
            queue.end_approval(approval, "it was undone")
        return found, _restore(queue, undoable, files, person) if files else None


def _restore(queue: WriteQueue, undoable: Undoable, files: Sequence[Restoration], person: str) -> str:
    journal, receipt = Journal(queue), new_receipt_id()
    wanted = ((file.path, file.wanted) for file in files if file.wanted and file.wanted.kind == "file")
    for path, version in wanted:
        if not (copy := journal.content(version)).exists() or hash_of(str(copy)) != version.content:
            raise PlannerError(f"the copy of {path} in {journal.folder} is gone or damaged, so nothing was restored")
    for action in undoable.actions:  # Once files are put back, a crashed entry could no longer be worked out.
        if (entry := journal.read(action.id)) and entry.after is None:
            journal.end(journal.after_a_crash(entry))
    # Nothing tells an action's change from what a person or a program wrote to the same file meanwhile.
    try:
        kept = journal.begin(receipt, (file.path for file in files), may_overfill=True)
    except CannotSave as error:
        raise Refusal(f"nothing was restored, since what it would replace cannot be kept: {error}") from error
    before = {file.path: file.now for file in files if file.now}
    journal.write(kept._replace(before=before, after={file.path: file.wanted for file in files if file.wanted}))
    with recorded(
        queue.home,
        receipt=receipt,
        actor=person,
        capability="undo",
        asked=f"undo {undoable.id} --apply",
        decision="undo",
        reason=f"{person} took it back",
        undoes=undoable.id,
        actions=[action.id for action in undoable.actions[:_MAX_CITED]],
        paths=[file.path.encode(errors="replace").decode() for file in files[:_MAX_CITED]],
        files=len(files),
    ):
        restore(files, journal)
    return receipt


def _what_stays(action: Action, is_saved: bool) -> str | None:
    if action.is_edit:
        return None if is_saved else "its files were not saved, or are no longer kept"
    if action.call.tool != "terminal":
        return "it acts on something other than files"
    if not is_saved:
        return "no files were saved for it, or they are no longer kept"
    return None if action.is_covered else "it ran unconfined, so whatever it did outside the folder stays"
