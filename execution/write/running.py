"""Surrounds a call that may run: its files are saved for `undo`, and its command is confined and then checked."""

import json
import logging
import os
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from ...planner.calls import Arguments
from ...policy.authority.workspace import NEVER_COPIED
from . import workspace
from .confinement import REFUSED, STARTED, WITHHELD
from .confinement import command as confinement
from .confinement.copies import entry_path, walk
from .queue import WriteQueue
from .records import Action, WorkspaceApproval
from .undo.journal import Journal, JournalEntry
from .undo.restoring import Restoration, restore
from .undo.versions import CannotSave

MAX_NAMED = 5
_CLOCK_LAG_S = 2
log = logging.getLogger("hermes_planner")


class ToolResult:
    """What a tool answered, parsed once."""

    def __init__(self, answer: object) -> None:
        self.for_the_model, self.was_confined = answer, False
        self.text = answer if isinstance(answer, str) else json.dumps(answer, default=str)
        self.fields: dict[str, Any] = {}
        with suppress(ValueError, RecursionError):
            self.fields = parsed if isinstance(parsed := json.loads(self.text), dict) else {}

    @classmethod
    def error(cls, message: str) -> Self:
        return cls(json.dumps({"error": message}, ensure_ascii=False))

    @property
    def is_failure(self) -> bool:
        return bool(self.fields.get("error") or self.fields.get("exit_code")) or self.fields.get("success") is False

    def note(self, text: str | None, key: str = "write_gate") -> None:
        """Tells the model something more."""
        if text and self.fields:
            self.fields[key] = f"{self.fields.get(key, '')} {text}".strip()
            self.text = self.for_the_model = json.dumps(self.fields, ensure_ascii=False)
        elif text:
            self.text = self.for_the_model = f"{self.text}\n{text}"


class RunningCall:
    """One call on its way through a tool. Make it just before the call starts, and close `stack` once it is checked.

    A command that `only_reads`, or that `approval` covers, is confined. What an approval covers does not run unless
    its files can be saved, and raises `CannotSave`.
    """

    def __init__(
        self,
        queue: WriteQueue,
        action: Action,
        stack: ExitStack,
        approval: WorkspaceApproval | None = None,
        only_reads: bool = False,
    ) -> None:
        self._queue, self.action, self._approval, self.only_reads = queue, action, approval, only_reads
        self._journal = Journal(queue, approval.id if approval else None)
        self._entry: JournalEntry | None = None
        self.arguments: Arguments = (action.is_edit and action.preview.pinned) or action.call.arguments
        """What the tool is given."""
        self.is_confined = only_reads or (action.is_covered and not action.is_edit)
        if self.is_confined:
            self._confine(stack)
            return
        with suppress(*(() if action.is_covered else (CannotSave, OSError))):  # `undo` says that it was not saved.
            if action.is_edit and (targets := action.preview.targets):
                files = (path for target in targets for path in (target.real, entry_path(target.path)))
                self._entry = self._journal.begin(action.id, files)
            elif approval and action.command:
                self._entry = self._journal.begin_unconfined(action.id, approval.folder)

    def _confine(self, stack: ExitStack) -> None:
        """Its supervisor saves what it changes. Guarded files that no mount protects are also checked afterwards."""
        journal, approval, id = self._journal, self._approval, self.action.id
        limits: dict[str, Any] = {"temporary": approval and workspace.temporary_folder(approval)}
        if approval and not self.only_reads:
            self._pattern = workspace.pattern_for(approval.folder)
            guarded = workspace.guarded_paths(journal, approval, self._pattern)
            self._mounted = [path for path in guarded if confinement.can_mount() and not os.path.islink(path)]
            self._entry = journal.begin(id, _with_all_below(set(guarded) - set(self._mounted)))
            limits |= {"workspace": approval.folder, "guarded": self._pattern, "copying": journal.copying(id)}
            limits |= {"read_only": self._mounted if confinement.can_mount() else None}
        text, self._log = stack.enter_context(confinement.confined(self.action.command, self._queue.folder, **limits))
        self._entry = self._entry and journal.write(self._entry._replace(log=str(self._log)))
        self.arguments = {**self.arguments, "command": text}

    def check(self, result: ToolResult) -> str | None:
        """Notes what the call changed. Gives what a confined command was kept from, whatever its exit status."""
        refusal = None
        if self.is_confined:
            noted, result.was_confined = confinement.read_log(self._log), True
            if withheld := [path for path in noted[WITHHELD] if not path.startswith("/proc/")]:
                result.note(f"These files may hold credentials, and were not read: {_some(withheld)}.")
            if noted[REFUSED]:
                refusal = f"the kernel refused to let it {_some(noted[REFUSED])}"
            elif not (noted[STARTED] or result.fields.get("error")):  # Hermes or a guard says why it started none.
                refusal = "it could not be confined"
        try:
            return (self._end_entry(self._entry) if self._entry else None) or refusal
        except Exception as error:
            log.warning("planner: the files could not be checked after action %s: %r", self.action.id, error)
            if self._approval:
                with self._queue.deferring():
                    self._queue.end_approval(self._approval, f"its files could not be checked: {error}")
            return refusal

    def _end_entry(self, entry: JournalEntry) -> str | None:
        """Stores the changes for `undo`, and says so if guarded files had to be put back."""
        journal, approval = self._journal, self._approval
        if approval and self.is_confined:
            unmounted = {*workspace.guarded_paths(journal, approval, self._pattern)} - {*self._mounted}
            recent = {path for path in unmounted if os.lstat(path).st_ctime > entry.began - _CLOCK_LAG_S}
            changes = journal.changes(entry._replace(paths=[*entry.paths, *_with_all_below(recent)]))
            if guarded := [p for p in changes.paths if re.search(self._pattern, p[len(approval.folder) + 1 :])]:
                aside = journal.set_aside / self.action.id
                refusal = f"it changed {_some(guarded)}, which was put back; what it wrote is in {aside}"
                self._queue.end_approval(approval, refusal)
                journal.end(changes, but=_put_back(changes, guarded, journal, aside))
                return f"{refusal}, and the workspace's approval has ended"
        else:
            changes = journal.changes(entry)
        journal.end(changes)
        if indexes := [path for path in changes.paths if path.endswith("/.git/index")]:
            journal.keep(indexes)  # To tell later whether a person has staged anything since.
        return None


def _with_all_below(paths: set[str]) -> list[str]:
    """The paths and all below them, but for credential files, which could not be put back."""
    below = (inside for path in paths if os.path.isdir(path) and not os.path.islink(path) for inside, _ in walk(path))
    return [path for path in (*paths, *below) if not re.search(NEVER_COPIED, path)]


def _put_back(changes: JournalEntry, guarded: list[str], journal: Journal, aside: Path) -> list[str]:
    """Restores guarded files and their folders. What is there now is kept, in case a person wrote it meanwhile."""
    after = changes.after or {}
    folders = {str(folder) for path in guarded if path in changes.before for folder in Path(path).parents}
    paths = [path for path in changes.paths if path in folders or path in guarded]
    for path in (path for path in paths if path in after and after[path].kind == "file"):
        with suppress(OSError):
            Path(f"{aside}{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, f"{aside}{path}")
    restore([Restoration(path, after.get(path), changes.before.get(path)) for path in paths], journal)
    return paths


def _some(items: list[str]) -> str:
    more = f" and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return ", ".join(items[:MAX_NAMED]).encode(errors="replace").decode() + more
