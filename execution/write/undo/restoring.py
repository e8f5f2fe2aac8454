"""Works out what taking actions back would do to each file, and does it."""

import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....planner.errors import Refusal
from ... import processes
from ..confinement.copies import Version, status_of
from .journal import Journal, JournalEntry
from .versions import sync, version_at

# Tools write these again whenever they run, so a later change is nobody's work.
_CACHE = re.compile(r"/(?:__pycache__|\.(?:pytest|mypy|ruff)_cache)(?:/|$)|/\.coverage$|/\.git/COMMIT_EDITMSG$")
# A later commit may need one of these, and one that nothing needs does no harm.
_GIT_OBJECT = re.compile(r"/\.git/(?:modules/.+/)?objects/")
# A database and these files beside it make sense only together.
_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_LOCK = re.compile(r" (\d+) ([0-9a-f]+):([0-9a-f]+):(\d+) ")
_MAPPED = re.compile(rb"^\S+ .w.s \S+ \S+ \d+ +(/.*)", re.MULTILINE)


class Restoration(NamedTuple):
    path: str
    now: Version | None
    wanted: Version | None
    is_changed_since: bool = False
    """Whether it would overwrite something that the actions did not write."""
    used_by: str | None = None
    """A process that has it open."""

    @property
    def is_left_alone(self) -> bool:
        return self.is_changed_since or bool(self.used_by)

    @property
    def is_incidental(self) -> bool:
        """Whether it is of no interest to the person who reads the diff."""
        return "/.git/" in self.path or bool(_CACHE.search(self.path))


def restorations(entries: Iterable[JournalEntry], store: Journal) -> list[Restoration]:
    """What would take ended actions back. A file that already is as it was needs nothing, so an undo can be rerun."""
    first: dict[str, Version | None] = {}
    last: dict[str, Version | None] = {}
    changed_between = set()
    for entry in sorted(entries, key=lambda entry: entry.began):
        for path in set(entry.paths) - credentials_in(entry):
            if path in last and last[path] != entry.before.get(path) and not path.endswith("/.git/index"):
                changed_between.add(path)
            first.setdefault(path, entry.before.get(path))
            last[path] = (entry.after or {}).get(path)
    found: dict[str, Restoration] = {}
    for path, wanted in sorted(first.items()):
        parent = os.path.dirname(path)
        is_elsewhere = os.path.realpath(parent) != parent
        now = version_at(path)
        if now == wanted or (wanted is None and _GIT_OBJECT.search(path)):
            continue
        # A folder that gave way to a file or a link has to come back before what was in it can.
        is_blocked = found[parent].is_changed_since if parent in found else is_elsewhere or not os.path.isdir(parent)
        is_changed = path in changed_between or (now != last[path] and not _is_only_refreshed(path, last[path], store))
        if now and now.kind == "folder" and wanted and wanted.kind != "folder":
            is_changed |= any(str(inside) not in first for inside in Path(path).rglob("*"))
        if not (_CACHE.search(path) and (is_changed or is_blocked)):
            found[path] = Restoration(path, now, wanted, is_changed or (is_blocked and wanted is not None))
    return _with_their_sets(found)


def credentials_in(entry: JournalEntry) -> set[str]:
    """The credential files that it changed. Undo leaves them alone, since it can keep no copy."""
    return {
        path for side in (entry.before, entry.after or {}) for path, version in side.items() if version.is_credential
    }


def _with_their_sets(found: dict[str, Restoration]) -> list[Restoration]:
    """Leaves a repository's state or a database alone as a whole, since half of one would be worse than none."""
    files = [path for path, file in found.items() if file.now and file.now.kind == "file"]
    databases = {name for path in found if (name := _set_of(path)) != path and "/.git/" not in path}
    logs = [path + ending for path in files for ending in _BESIDE_A_DATABASE if os.path.isfile(path + ending)]
    users = {_set_of(path): user for path, user in _users_of({*files, *databases, *logs}).items()}
    # What is in a log that the actions did not write would be applied to the restored database.
    changed = {_set_of(log) for log in logs if log not in found and not log.endswith("-shm") and os.path.getsize(log)}
    changed |= {_set_of(path) for path, file in found.items() if file.is_changed_since}
    return [
        file._replace(is_changed_since=_set_of(path) in changed, used_by=users.get(_set_of(path)))
        for path, file in found.items()
    ]


def _set_of(path: str) -> str:
    if "/.git/" in path:
        return path.partition("/.git/")[0] + "/.git/"
    return path.rpartition("-")[0] if path.endswith(_BESIDE_A_DATABASE) else path


def restore(files: Sequence[Restoration], store: Journal) -> None:
    """Puts each file back at one stroke. A new folder stays if something else has been put in it."""
    files = sorted(files, key=lambda file: file.path)
    for path, now, wanted, *_ in reversed(files):
        if now and now.kind != "folder" and (not wanted or wanted.kind == "folder"):
            _confirm(path, now)
            os.unlink(path)
        elif now and now.kind == "folder" and (not wanted or wanted.kind != "folder"):
            try:
                os.rmdir(path)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise
    for path, now, wanted, *_ in files:
        if wanted and wanted.kind == "folder":
            os.makedirs(path, exist_ok=True)
        elif wanted:
            _put_back(path, None if now and now.kind == "folder" else now, wanted, store)
    for path, _, wanted, *_ in reversed(files):
        if wanted and wanted.kind == "folder":
            _set_access(path, wanted)


def _confirm(path: str, expected: Version | None) -> None:
    """Checks a file just before it goes, since only the expected version has been kept."""
    if version_at(path) != expected:
        raise Refusal(f"{path} changed just now, so it and the remaining files were left alone")


def _put_back(path: str, now: Version | None, wanted: Version, store: Journal) -> None:
    draft = Path(path).with_name(".hermes-planner-undo")
    draft.unlink(missing_ok=True)
    try:
        if wanted.kind == "link":
            draft.symlink_to(wanted.content)
        else:
            draft.touch(0o600, exist_ok=False)
            shutil.copyfile(store.content(wanted), draft)
            sync(draft)
        _set_access(str(draft), wanted)
        _confirm(path, now)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _set_access(path: str, wanted: Version) -> None:
    with suppress(PermissionError):
        os.lchown(path, wanted.owner, wanted.group)
    if wanted.kind != "link":
        os.chmod(path, wanted.mode)


def _is_only_refreshed(path: str, left: Version | None, store: Journal) -> bool:
    """Whether it is git's index with nothing else staged. Even `git status` rewrites that file."""
    if not (path.endswith("/.git/index") and left and store.content(left).exists() and shutil.which("git")):
        return False
    command = ["git", f"--git-dir={os.path.dirname(path)}", "-c", "core.fsmonitor=false", "ls-files", "--stage"]
    then, now = (
        processes.run(command, env=os.environ | {"GIT_INDEX_FILE": index}) for index in (str(store.content(left)), path)
    )
    return then.status == now.status == 0 and then.stdout == now.stdout


def _users_of(paths: Iterable[str]) -> dict[str, str]:
    """Names a process for each file that is open or mapped. It would go on with the old file if that were replaced."""
    by_inode = {(status.st_dev, status.st_ino): path for path in paths if (status := status_of(path))}
    return {by_inode[file]: _named(pid) for pid, file in (_open_files() if by_inode else ()) if file in by_inode}


def _open_files() -> Iterator[tuple[str, tuple[int, int]]]:
    """Each file that is open, mapped or locked, with its process. Of another user's, only the locks show."""
    with suppress(OSError):
        for pid, major, minor, inode in _LOCK.findall(Path("/proc/locks").read_text(encoding="ascii")):
            yield pid, (os.makedev(int(major, 16), int(minor, 16)), int(inode))
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    status = descriptor.stat()
                    yield process.name, (status.st_dev, status.st_ino)
            # A program can write to a file through its memory long after it has closed the file.
            for path in _MAPPED.findall((process / "maps").read_bytes()):
                if mapped := status_of(os.fsdecode(path)):
                    yield process.name, (mapped.st_dev, mapped.st_ino)


def _named(pid: str) -> str:
    with suppress(OSError):
        return f"{Path(f'/proc/{pid}/comm').read_text(encoding='utf-8', errors='replace').strip()} (pid {pid})"
    return f"process {pid}"
