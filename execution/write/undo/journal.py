"""What each action did to the files. Their earlier state is on the disk before the action starts."""

import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from ....planner.errors import PlannerError
from ....policy.authority.writes import WriteSettings
from ...storage.atomic import replace_file
from ...storage.home import make_private
from ...storage.locking import locked
from ..confinement.command import read_log
from ..settings import readable_settings
from .versions import Version, Versions, VersionStore, sync, version_at

FORMAT = 1
_DAY_S = 86_400
_LONGEST_EDIT_S, _LONGEST_COMMAND_S = 30, 600
_CHANGED_LATER = Version("file", "changed after the command had ended", 0, 0, 0)


class JournalEntry(NamedTuple):
    """One action. A path that `before` or `after` lacks did not exist then."""

    action: str
    began: float
    before: Versions
    paths: list[str]
    """What it may change or, once `after` is known, did change."""
    folder: str | None = None
    """In place of `paths`, while a command runs."""
    log: str | None = None
    """That of the confined command, which tells its changes from those of others."""
    after: Versions | None = None


class Journal:
    def __init__(self, data_folder: Path) -> None:
        self.folder, self._settings = data_folder / "undo", readable_settings(data_folder)
        self.versions = VersionStore(self.folder, (self._settings or WriteSettings()).max_saved_mb << 20)
        self._steps, self._aside = self.folder / "steps", self.folder / "set-aside"

    def save(self, folder: str) -> Versions:
        with self._lock():
            return self.versions.save_folder(folder)

    def keep(self, paths: Collection[str]) -> None:
        if paths:
            with self._lock():
                self.versions.save_paths(paths)

    def begin_command(self, action: str, folder: str) -> JournalEntry:
        with self._lock():
            return self.write(JournalEntry(action, time.time(), self.versions.save_folder(folder), [], folder))

    def begin_edit(self, action: str, files: Iterable[str]) -> JournalEntry:
        paths = sorted({path for file in files for path in (file, *_missing_folders(file))})
        with self._lock():
            return self.write(JournalEntry(action, time.time(), self.versions.save_paths(paths), paths))

    def changes(self, step: JournalEntry) -> JournalEntry:
        """The step with all that differs by now, whoever changed it."""
        if step.folder:
            now = self.versions.look_at_folder(step.folder)
        else:
            now = {path: version for path in step.paths if (version := version_at(path))}
        changed = [path for path in step.before.keys() | now.keys() if step.before.get(path) != now.get(path)]
        return _only(step._replace(after=now, folder=None), changed)

    def end(self, changes: JournalEntry, but: Collection[str] = ()) -> None:
        own = _its_own(changes)
        self.write(_only(own, set(own.paths) - set(but)))

    def actions(self) -> set[str]:
        return {path.stem for path in self._steps.glob("*.json")}

    def read(self, action: str) -> JournalEntry | None:
        path = self._steps / f"{action}.json"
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
            raise PlannerError(f"{path} is damaged, so that action cannot be undone; remove the file") from error

    def after_a_crash(self, step: JournalEntry) -> JournalEntry:
        """For a step that never ended. A confined command's launcher outlives Hermes, and notes when it is over."""
        changes = _its_own(self.changes(step))
        if step.log and read_log(Path(step.log)).ended:
            ended = os.stat(step.log).st_mtime_ns
        else:
            ended = int(step.began + (_LONGEST_COMMAND_S if step.folder else _LONGEST_EDIT_S)) * 10**9
        after = (changes.after or {}).items()
        later = [path for path, version in after if version.kind != "folder" and os.lstat(path).st_ctime_ns > ended]
        return changes._replace(after=dict(after) | dict.fromkeys(later, _CHANGED_LATER))

    def set_aside(self, action: str, paths: Iterable[str]) -> None:
        """Keeps files that are about to be replaced, where a person may have had a hand in them."""
        for path in paths:
            if os.path.isfile(path) and not os.path.islink(path):
                copy = Path(f"{self.aside(action)}{path}")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)

    def aside(self, action: str) -> Path:
        return self._aside / action

    def write(self, step: JournalEntry) -> JournalEntry:
        replace_file(
            make_private(self._steps) / f"{step.action}.json", json.dumps({"format": FORMAT, **step._asdict()})
        )
        sync(self._steps)
        return step

    def prune(self, now: float) -> None:
        """Once a day, forget what is too old to be undone. With a broken config, that is not known."""
        if not self._settings:
            return
        marker, since = self.folder / "pruned", now - self._settings.undo_days * _DAY_S
        if not self.folder.exists() or (marker.exists() and marker.stat().st_mtime > now - _DAY_S):
            return
        with self._lock():
            for old in [
                path for path in (*self._steps.glob("*"), *self._aside.glob("*")) if path.stat().st_mtime < since
            ]:
                shutil.rmtree(old) if old.is_dir() else old.unlink()
            steps = filter(None, map(self.read, self.actions()))
            sides = (side for step in steps for side in (step.before, step.after or {}))
            self.versions.keep_only({version.content for side in sides for version in side.values()}, since)
            marker.touch()

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.folder / "lock")


def _only(step: JournalEntry, paths: Iterable[str]) -> JournalEntry:
    kept = sorted(set(paths) & (step.before.keys() | (step.after or {}).keys()))
    before, after = ({path: side[path] for path in kept if path in side} for side in (step.before, step.after or {}))
    return step._replace(before=before, after=after, paths=kept)


def _its_own(changes: JournalEntry) -> JournalEntry:
    """Without what a person or another program changed while the command ran."""
    if not (changes.log and (log := read_log(Path(changes.log))).started):
        return changes
    touched = set(log.touched)
    moved = tuple(path for path in touched if path.endswith("/"))
    own = [path for path in changes.paths if path in touched or path.startswith(moved)]
    return _only(changes, own)


def _missing_folders(file: str) -> Iterator[str]:
    return (str(folder) for folder in Path(file).parents if not os.path.lexists(folder))
