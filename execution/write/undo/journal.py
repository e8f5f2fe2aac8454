"""The undo store, which keeps what each action did to the files, and copies of what it replaced.

A file is copied before it is changed. An edit names its files, and a confined command's supervisor sees each change
coming. Only for a command that runs unconfined is the whole folder saved.
"""

import glob
import hashlib
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ....planner.errors import PlannerError
from ....policy.authority.workspace import NEVER_COPIED
from ...storage.home import make_private
from ...storage.locking import locked
from ...storage.text_files import replace_file
from ..confinement import ENDED
from ..confinement.command import read_log
from ..confinement.copies import Copier, Version, read_list, status_of, walk
from ..queue import WriteQueue
from .versions import CannotSave, Snapshot, Versions, sync, version_at

FORMAT = 1
SPARE_BYTES = 100 << 20
_LONGEST_EDIT_S, _LONGEST_COMMAND_S = 30, 600
_CHANGED_LATER = Version("file", "changed after the command had ended", 0, 0, 0)
# What another user's or group's id looks like from a command's own user namespace.
_UNMAPPED_ID = 65_534


class DamagedEntry(PlannerError):
    pass


class JournalEntry(NamedTuple):
    """One action, or one undo. A path that `before` or `after` lacks did not exist then."""

    action: str
    began: float
    before: Versions
    paths: list[str]
    """What it may change or, once `after` is known, did change."""
    folder: str | None = None
    """In place of `paths`, while an unconfined command runs."""
    log: str | None = None
    """That of a confined command."""
    after: Versions | None = None


class Journal:
    def __init__(self, queue: WriteQueue, approval: str | None = None) -> None:
        """`approval` is the approved workspace that the actions run under, if any. It gets one copy of each file."""
        self.folder, self._queue = queue.folder / "undo", queue
        self.settings, self.ceiling = queue.readable_settings, queue.settings.max_saved_mb << 20
        self.contents, self.entries = self.folder / "contents", self.folder / "steps"
        self.snapshots, self.set_aside = self.folder / "indexes", self.folder / "set-aside"
        self._changed_list = str(self.entries / f"{approval}.changed") if approval else ""

    def content(self, version: Version) -> Path:
        return Path(self.contents, version.content)

    def size(self) -> int | None:
        """The size of the copies in bytes, or None until they have been counted."""
        try:
            return int((self.folder / "size").read_bytes())
        except (FileNotFoundError, ValueError):
            return None if self.contents.exists() else 0

    def set_size(self, size: int) -> None:
        (self.folder / "size").write_text(str(size), encoding="ascii")

    def begin(self, action: str, files: Iterable[str], may_overfill: bool = False) -> JournalEntry:
        """Saves the files that an action will change. A confined command's supervisor saves the others."""
        paths = sorted({path for file in files for path in (file, *_missing_folders(file))})
        with self._saving(may_overfill) as copier:
            before = {path: copier.save(path, status) for path in paths if (status := status_of(path))}
            copier.sync()
            return self.write(JournalEntry(action, time.time(), before, paths))

    def begin_unconfined(self, action: str, folder: str) -> JournalEntry:
        latest = self.snapshots / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.db"
        with self._saving() as copier:
            (snapshot := self._snapshot(action)).path.unlink(missing_ok=True)
            snapshot.take(folder, copier, Snapshot(latest), self.contents)
            latest.unlink(missing_ok=True)
            shutil.copyfile(snapshot.path, latest)
            return self.write(JournalEntry(action, time.time(), {}, [], folder))

    def copying(self, action: str) -> tuple[str, tuple[str, int, str, str]]:
        """Tells a confined command's supervisor where to note what each file was, and how to copy it."""
        return str(self.entries / f"{action}.before"), self._copier_arguments()

    def keep(self, paths: Collection[str]) -> None:
        """Copies files as they are now, although they were changed under this approval."""
        with Journal(self._queue)._saving() as copier:
            for path in paths:
                if status := status_of(path):
                    copier.save(path, status)

    def changes(self, entry: JournalEntry) -> JournalEntry:
        """The entry with what it has changed by now. Of an unconfined command, that is all that differs."""
        was = dict(self._noted(entry.action)) | {path: entry.before.get(path) for path in (*entry.paths, *entry.before)}
        if entry.folder and (snapshot := self._snapshot(entry.action)).path.exists():
            was = dict(snapshot.differences(entry.folder))
        elif entry.folder and entry.before:  # An earlier release's, which holds the whole folder.
            was = {path: None for path, _ in walk(entry.folder, strict=False)} | was
        now = {path: version for path in was if (version := version_at(path)) != was[path]}
        before, after = ({path: version for path in now if (version := side[path])} for side in (was, now))
        return entry._replace(before=before, after=after, paths=sorted(now), folder=None)

    def end(self, changes: JournalEntry, but: Collection[str] = ()) -> None:
        paths = sorted(set(changes.paths) - set(but))
        before, after = ({p: side[p] for p in paths if p in side} for side in (changes.before, changes.after or {}))
        self.write(changes._replace(before=before, after=after, paths=paths))
        if self._changed_list:
            with open(self._changed_list, "ab") as changed_list:
                changed_list.write(b"".join(os.fsencode(path) + b"\0" for path in paths))
        notes = self.entries / f"{changes.action}.before"
        if added := sum(map(int, read_list(str(notes))[6::7])):
            with self._saving() as copier:
                copier.added = added
        for spent in (notes, self._snapshot(changes.action).path):
            spent.unlink(missing_ok=True)

    def actions(self) -> set[str]:
        return {name.removesuffix(".json") for name in glob.glob("*.json", root_dir=self.entries)}

    def read(self, action: str) -> JournalEntry | None:
        path = self.entries / f"{action}.json"
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") != FORMAT:
                raise PlannerError(f"{path} is from a newer release; upgrade hermes-planner")
            for side in filter(stored.get, ("before", "after")):
                stored[side] = {file: Version(*version) for file, version in stored[side].items()}
            return JournalEntry(**stored)
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedEntry(f"{path} is damaged, so that action cannot be undone; remove the file") from error

    def write(self, entry: JournalEntry) -> JournalEntry:
        replace_file(
            make_private(self.entries) / f"{entry.action}.json", json.dumps({"format": FORMAT, **entry._asdict()})
        )
        sync(self.entries)
        return entry

    def after_a_crash(self, entry: JournalEntry) -> JournalEntry:
        """Infers what an action changed that never ended. A confined command's launcher notes when it is over."""
        changes = self.changes(entry)
        if entry.log and read_log(Path(entry.log))[ENDED]:
            ended = os.stat(entry.log).st_mtime_ns
        else:
            ended = int(entry.began + (_LONGEST_COMMAND_S if entry.folder or entry.log else _LONGEST_EDIT_S)) * 10**9
        after = (changes.after or {}).items()
        later = [path for path, version in after if version.kind != "folder" and os.lstat(path).st_ctime_ns > ended]
        return changes._replace(after=dict(after) | dict.fromkeys(later, _CHANGED_LATER))

    def contents_of(self, entry: JournalEntry) -> Iterator[str]:
        """The copies that it may need, even if it still runs."""
        versions = (*entry.before.values(), *(entry.after or {}).values(), *dict(self._noted(entry.action)).values())
        yield from (version.content for version in versions if version)
        if entry.folder:
            yield from self._snapshot(entry.action).contents()

    def _noted(self, action: str) -> Iterator[tuple[str, Version | None]]:
        items = read_list(str(self.entries / f"{action}.before"))
        for start in range(0, len(items) - 6, 7):
            path, kind, content, mode, owner, group, _ = items[start : start + 7]
            yield path, Version(kind, content, int(mode), *_real_ids(path, int(owner), int(group))) if kind else None

    def _snapshot(self, action: str) -> Snapshot:
        return Snapshot(self.entries / f"{action}.db")

    def _copier_arguments(self, may_overfill: bool = False) -> tuple[str, int, str, str]:
        free = shutil.disk_usage(self.folder).free - SPARE_BYTES * (not may_overfill)
        room = free if may_overfill else min(free, self.ceiling - (self.size() or 0))
        return str(self.contents), max(room, 0), NEVER_COPIED, self._changed_list

    @contextmanager
    def _saving(self, may_overfill: bool = False) -> Iterator[Copier]:
        try:
            with locked(self.folder / "lock"):
                size = self.size()
                for folder in (self.contents, self.entries, self.snapshots):
                    make_private(folder)
                copier = Copier(*self._copier_arguments(may_overfill))
                try:
                    yield copier
                finally:
                    if size is not None:
                        self.set_size(size + copier.added)
        except (OSError, sqlite3.Error) as error:
            raise CannotSave(str(error).removeprefix("[Errno 28] ")) from error


def _real_ids(path: str, owner: int, group: int) -> tuple[int, int]:
    """A file's true owner and group. One that the supervisor could not see is taken from the file or its folder."""
    if _UNMAPPED_ID not in (owner, group) or os.geteuid() == 0:
        return owner, group
    now = next(filter(None, map(status_of, (path, *map(str, Path(path).parents)))))
    return now.st_uid if owner == _UNMAPPED_ID else owner, now.st_gid if group == _UNMAPPED_ID else group


def _missing_folders(file: str) -> Iterator[str]:
    return (str(folder) for folder in Path(file).parents if not os.path.lexists(folder))
