"""A call on its way through Hermes's tool: its files are saved, its command is confined, and its outcome is stored."""

import json
import logging
import os
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...policy.authority.workspace import NEVER_COPIED
from ...policy.authority.writes import FILE_TOOLS
from ..receipts.entry import new_receipt_id
from . import entries, workspace
from .confinement.command import CommandLog, ConfinedCommand, WritableFolder, can_mount, confined, read_log
from .confinement.copies import walk
from .queue import WriteQueue
from .records import Action, GatedCall, WorkspaceApproval
from .targets import entry_path, look_at
from .undo.journal import Journal, JournalEntry
from .undo.restoring import Restoration, restore
from .undo.versions import CannotSave

MAX_NAMED = 5
_CLOCK_LAG_S = 2
log = logging.getLogger("hermes_planner")


class CallOutcome(NamedTuple):
    result: object
    """For the model."""
    refusal: str | None = None
    """What the kernel kept a confined command from doing. It then has to be held, whatever its exit status."""


class ReadOnlyRun:
    """A command that runs unasked, where it can change nothing. It has a receipt, and no place in the queue."""

    def __init__(
        self, queue: WriteQueue, call: GatedCall, stack: ExitStack, approval: WorkspaceApproval | None
    ) -> None:
        self._queue, self._receipt = queue, new_receipt_id()
        temporary = workspace.temporary_folder(approval) if approval else None
        self._command = stack.enter_context(confined(call.arguments["command"], queue.folder, None, temporary))
        self.arguments = {**call.arguments, "command": self._command.text}
        queue.receipts.append(entries.read_only_opening(self._receipt, call))

    def finish(self, result: object) -> CallOutcome:
        noted = read_log(self._command.log)
        refusal = _refusal(noted, result)
        state = "refused" if refusal else "failed" if _is_failure(result) else "done"
        with self._queue.deferring():
            self._queue.receipts.append(entries.read_only_closing(self._receipt, state, refusal))
        return CallOutcome(_naming_withheld(result, noted), refusal)


class ActionRun:
    """An action that was approved, alone or with its task, or is trusted. Make it just before the action starts.

    One that `approval` covers is confined, and `CannotSave` keeps it from running.
    """

    def __init__(
        self,
        queue: WriteQueue,
        action: Action,
        stack: ExitStack,
        approval: WorkspaceApproval | None = None,
    ) -> None:
        self._queue, self.action, self._approval = queue, action, approval
        self._journal = Journal(queue.folder, approval.id if approval else None)
        self._step: JournalEntry | None = None
        self._command: ConfinedCommand | None = None
        self._writable: WritableFolder | None = None
        is_edit, is_covered = action.call.tool in FILE_TOOLS, action.is_covered
        self.arguments: dict[str, Any] = (is_edit and action.preview.pinned) or action.call.arguments
        with suppress(*(() if is_covered else (CannotSave, OSError))):  # `undo` says that it was not saved.
            if is_edit and action.preview.targets:
                files = (path for target in action.preview.targets for path in (target.real, entry_path(target.path)))
                self._step = self._journal.begin(action.id, files)
            elif approval and action.preview.targets and not is_covered:
                self._step = self._journal.begin_unconfined(action.id, approval.folder)
        if approval and is_covered and not is_edit:
            self._confine(approval, stack)

    def _confine(self, approval: WorkspaceApproval, stack: ExitStack) -> None:
        """Its supervisor saves what it changes. Guarded files that no mount protects are also checked afterwards."""
        journal, id, pattern = self._journal, self.action.id, workspace.pattern_for(approval.folder)
        guarded = workspace.guarded_paths(journal, approval, pattern)
        mounted = [path for path in guarded if can_mount() and not os.path.islink(path)]
        step = journal.begin(id, _with_all_below(set(guarded) - set(mounted)))
        self._writable = WritableFolder(approval.folder, pattern, mounted, journal.copying(id))
        temporary = workspace.temporary_folder(approval)
        self._command = stack.enter_context(
            confined(self.action.command, self._queue.folder, self._writable, temporary)
        )
        self._step = journal.write(step._replace(log=str(self._command.log)))
        self.arguments = {**self.arguments, "command": self._command.text}

    def finish(self, result: object) -> CallOutcome:
        """It has run, whether or not that can be stored."""
        queue, action = self._queue, self.action
        refusal = None
        if self._command:
            noted = read_log(self._command.log)
            refusal, result = _refusal(noted, result), _naming_withheld(result, noted)
        try:
            refusal = self._end_step() or refusal
        except Exception as error:
            log.warning("planner: the files could not be checked after action %s: %r", action.id, error)
            if self._approval:
                with queue.deferring():
                    queue.end_approval(self._approval, f"its files could not be checked: {error}")
        text = result if isinstance(result, str) else json.dumps(result, default=str)
        ending: dict[str, Any] = {"state": "failed" if _is_failure(text) else "done", "result": entries.excerpt(text)}
        if refusal:
            ending = {"state": "refused", "result": entries.excerpt(refusal), "reported": True}
        if action.call.tool in FILE_TOOLS:
            ending["left"] = tuple(look_at(target.path) for target in action.preview.targets)
        self.action = action.model_copy(update=ending)
        with queue.deferring(f"the queue could not store this outcome, and will call action {action.id} unknown"):
            self.action = queue.actions.change(action.id, ["running"], **ending) or self.action
            queue.close_action(self.action)
        return CallOutcome(result, refusal)

    def _end_step(self) -> str | None:
        """Says so if guarded files had to be put back."""
        if not self._step:
            return None
        journal, step, writable, approval = self._journal, self._step, self._writable, self._approval
        if not (writable and approval):
            changes, guarded = journal.changes(step), []
        else:
            unmounted = {*workspace.guarded_paths(journal, approval, writable.guarded)} - {*writable.existing_guarded}
            recent = {path for path in unmounted if os.lstat(path).st_ctime > step.began - _CLOCK_LAG_S}
            changes = journal.changes(step._replace(paths=[*step.paths, *_with_all_below(recent)]))
            guarded = [path for path in changes.paths if re.search(writable.guarded, path[len(writable.path) + 1 :])]
        if not (guarded and approval):
            journal.end(changes)
            if indexes := [path for path in changes.paths if path.endswith("/.git/index")]:
                journal.keep(indexes)  # To tell later whether a person has staged anything since.
            return None
        aside = journal.set_aside / self.action.id
        refusal = f"it changed {_some(guarded)}, which was put back; what it wrote is in {aside}"
        self._queue.end_approval(approval, refusal)
        journal.end(changes, but=_put_back(changes, guarded, journal, aside))
        return f"{refusal}, and the task's approval has ended"


def _with_all_below(paths: set[str]) -> list[str]:
    """But for credential files, which could not be put back."""
    below = (inside for path in paths if os.path.isdir(path) and not os.path.islink(path) for inside, _ in walk(path))
    return [path for path in (*paths, *below) if not re.search(NEVER_COPIED, path)]


def _naming_withheld(result: object, noted: CommandLog) -> object:
    withheld = [path for path in noted.withheld if not path.startswith("/proc/")]
    return with_note(result, f"Not read, since they may hold credentials: {_some(withheld)}.") if withheld else result


def with_note(result: object, note: str) -> object:
    fields = _fields(result)
    return json.dumps({**fields, "write_gate": note}, ensure_ascii=False) if fields else f"{result}\n{note}"


def output_of(result: object) -> str:
    return str(_fields(result).get("output") or "")


def _put_back(changes: JournalEntry, guarded: list[str], journal: Journal, aside: Path) -> list[str]:
    """With the folders that lead to them. What is there now is kept, in case a person wrote it meanwhile."""
    after = changes.after or {}
    folders = {str(folder) for path in guarded if path in changes.before for folder in Path(path).parents}
    paths = [path for path in changes.paths if path in folders or path in guarded]
    for path in (path for path in paths if path in after and after[path].kind == "file"):
        with suppress(OSError):
            Path(f"{aside}{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, f"{aside}{path}")
    restore([Restoration(path, after.get(path), changes.before.get(path)) for path in paths], journal)
    return paths


def _refusal(noted: CommandLog, result: object) -> str | None:
    if noted.refused:
        return f"the kernel refused to let it {_some(noted.refused)}"
    # Hermes, or another guard, gives its own reason for a command that it never started.
    return None if noted.started or _fields(result).get("error") else "it could not be confined"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return ", ".join(items[:MAX_NAMED]).encode(errors="replace").decode() + more


def _fields(result: object) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(fields := json.loads(result) if isinstance(result, str) else result, dict):
            return fields
    return {}


def _is_failure(result: object) -> bool:
    fields = _fields(result)
    return bool(fields.get("error") or fields.get("exit_code")) or fields.get("success") is False
