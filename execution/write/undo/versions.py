"""Versions of files, each kept once under the hash of its content. Paths are absolute."""

import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....planner.errors import Refusal
from ...storage.atomic import replace_file
from ...storage.home import make_private

MAX_FILES = 200_000
_SPARE_BYTES = 100 << 20
_SYNCED_ONE_BY_ONE = 200
# A file can change again within one tick of its file system's clock, so a newer one is read again the next time.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class CannotSave(Refusal):
    pass


class Version(NamedTuple):
    kind: str
    """`file`, `folder` or `link`."""
    content: str
    """A file's hash, or where a link leads."""
    mode: int
    owner: int
    group: int


Versions = dict[str, Version]


class VersionStore:
    """Whoever saves or removes versions holds the journal's lock."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._contents, self._indexes, self._drafts = folder / "contents", folder / "indexes", folder / "drafts"
        self._folder, self._max_bytes = folder, max_bytes

    def content(self, version: Version) -> Path:
        return self._contents / version.content

    def save_folder(self, folder: str) -> Versions:
        """All that is in it. Only what changed since the last time is read."""
        try:
            began, found = time.time_ns(), {}
            for path, status in _walk(folder, strict=True):
                found[path] = status
                if len(found) > MAX_FILES:
                    raise CannotSave(f"it holds more than {MAX_FILES:,} files")
            known = self._known(folder, found)
            versions = self._save(found, known)
            settled = {path: status for path, status in found.items() if _is_settled(status, began)}
            index = self._index(folder)
            if settled.keys() != known.keys() or not index.exists():
                entries = {path: [*_stamp(status), versions[path].content] for path, status in settled.items()}
                replace_file(index, json.dumps(entries))
            index.touch()
        except OSError as error:
            raise CannotSave(str(error)) from error
        return versions

    def save_paths(self, paths: Collection[str]) -> Versions:
        """Those of them that exist."""
        try:
            return self._save({path: os.lstat(path) for path in paths if version_at(path)}, {})
        except OSError as error:
            raise CannotSave(str(error)) from error

    def look_at_folder(self, folder: str) -> Versions:
        """As `save_folder`, but it keeps nothing, and so has no limit."""
        found = dict(_walk(folder, strict=False))
        known = self._known(folder, found)
        return {path: _version(path, status, known.get(path)) for path, status in found.items()}

    def keep_only(self, needed: set[str], since: float) -> None:
        """And the latest state of each folder that was saved after `since`."""
        for index in self._indexes.glob("*.json"):
            if index.stat().st_mtime < since:
                index.unlink()
            else:
                needed = needed | {entry[-1] for entry in json.loads(index.read_bytes()).values()}
        for content in self._contents.glob("*"):
            if content.name not in needed:
                content.unlink()

    def _index(self, folder: str) -> Path:
        return self._indexes / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.json"

    def _known(self, folder: str, found: Mapping[str, os.stat_result]) -> dict[str, str]:
        """The contents of the files that are as they were when the folder was last saved."""
        try:
            index, kept = json.loads(self._index(folder).read_bytes()), {*os.listdir(self._contents), ""}
        except (FileNotFoundError, ValueError):
            return {}
        same = (
            (path, entry[-1]) for path, entry in index.items() if path in found and entry[:-1] == _stamp(found[path])
        )
        return {path: content for path, content in same if content in kept or stat.S_ISLNK(found[path].st_mode)}

    def _save(self, found: Mapping[str, os.stat_result], known: Mapping[str, str]) -> Versions:
        sizes = {path: status.st_size for path, status in found.items() if stat.S_ISREG(status.st_mode)}
        if (total := sum(sizes.values())) > self._max_bytes:
            raise CannotSave(
                f"{total >> 20:,} MB is more than `max_saved_mb` in config.toml, {self._max_bytes >> 20:,}"
            )
        shutil.rmtree(self._drafts, ignore_errors=True)
        for folder in (self._folder, self._contents, self._indexes, self._drafts):
            make_private(folder)
        new = [path for path in sizes if path not in known]
        if sum(sizes[path] for path in new) + _SPARE_BYTES > shutil.disk_usage(self._folder).free:
            raise CannotSave(f"the disk that holds {self._folder} is too full")
        contents = {**known, **{path: self._draft(path) for path in new}}
        self._commit_drafts()
        return {path: _version(path, status, contents.get(path)) for path, status in found.items()}

    def _draft(self, path: str) -> str:
        """The copy is what is hashed, since the file may be changing."""
        copy = str(self._drafts / "copy")
        shutil.copyfile(path, copy)
        content = _hash(copy)
        if os.path.exists(self._contents / content):
            os.unlink(copy)
        else:
            os.replace(copy, self._drafts / content)
        return content

    def _commit_drafts(self) -> None:
        """A version gets its name only once it is on the disk, so that a power cut leaves none half written."""
        drafts = list(self._drafts.iterdir())
        if len(drafts) > _SYNCED_ONE_BY_ONE:
            os.sync()
        for draft in drafts:
            if len(drafts) <= _SYNCED_ONE_BY_ONE:
                sync(draft)
            draft.replace(self._contents / draft.name)
        if drafts:
            sync(self._contents)


def version_at(path: str) -> Version | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _version(path, status, None) if _is_kept(status) else None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _walk(top: str, strict: bool) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [top]
    while waiting:
        with suppress(FileNotFoundError if strict else OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if _is_kept(status := entry.stat(follow_symlinks=False)):
                        yield entry.path, status
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(entry.path)


def _is_kept(status: os.stat_result) -> bool:
    """Sockets and pipes hold nothing."""
    return stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def _version(path: str, status: os.stat_result, content: str | None) -> Version:
    kind = "file" if stat.S_ISREG(status.st_mode) else "folder" if stat.S_ISDIR(status.st_mode) else "link"
    if content is None:
        try:
            content = _hash(path) if kind == "file" else os.readlink(path) if kind == "link" else ""
        except OSError:
            content = "unreadable"
    return Version(kind, content, stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)


def _hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _is_settled(status: os.stat_result, now_ns: int) -> bool:
    return now_ns - status.st_ctime_ns > (_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS)
