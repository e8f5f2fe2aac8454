"""Copies a file into the undo store, under the hash of its content. The gate and a command's supervisor both do."""

import errno
import os
import re
import stat
from collections import namedtuple
from collections.abc import Callable, Iterator

CREDENTIAL, UNREADABLE = "credential", "unreadable"
"""What a file's content starts with, in place of a hash, if no copy may be kept or none could be."""
_SYNCED_ONE_BY_ONE = 200
_CHUNK = 1 << 20


class Version(namedtuple("Version", "kind content mode owner group")):  # Importing `typing` would slow each command.
    """A `file`, `folder` or `link` at one moment. Its content is a file's hash, or where a link leads."""

    @property
    def is_credential(self) -> bool:
        return bool(self.kind == "file" and self.content.startswith(CREDENTIAL))


class Copier:
    def __init__(self, contents: str, room: int, credentials: str, changed_list: str) -> None:
        """`changed_list` names the files that were changed under this approval. Undo wants only their first version."""
        self._contents, self._room, self._credentials, self._changed_list = contents, room, credentials, changed_list
        self._changed: set[str] | None = None
        self._copies = self.added = 0

    def is_credential(self, path: str) -> bool:
        return bool(re.search(self._credentials, path))

    def needs_a_copy(self, path: str) -> bool:
        if self._changed is None:
            self._changed = set(read_list(self._changed_list))
        return path not in self._changed and not self.is_credential(path)

    def look(self, path: str, status: os.stat_result) -> Version:
        """Describes a file without copying it."""
        if stat.S_ISREG(status.st_mode) and self.is_credential(path):
            return _version(status, f"{CREDENTIAL} {status.st_ino} {status.st_size} {status.st_mtime_ns}")
        try:
            is_file, is_link = stat.S_ISREG(status.st_mode), stat.S_ISLNK(status.st_mode)
            return _version(status, hash_of(path) if is_file else os.readlink(path) if is_link else "")
        except OSError:
            return _version(status, UNREADABLE)

    def save(self, path: str, status: os.stat_result) -> Version:
        if not (stat.S_ISREG(status.st_mode) and self.needs_a_copy(path)):
            return self.look(path, status)
        if self.added + status.st_size > self._room:
            raise OSError(errno.ENOSPC, "the undo store is full; see `hermes planner status`")
        draft, self._copies = f"{self._contents}/.{os.getpid()}-{id(self)}", self._copies + 1
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as copy:
                content = hash_of(path, copy.write)
                copy.flush()
                if self._copies <= _SYNCED_ONE_BY_ONE:
                    os.fsync(copy.fileno())
            self.added += 0 if os.path.exists(f"{self._contents}/{content}") else status.st_size
            os.replace(draft, f"{self._contents}/{content}")
        except OSError:
            os.unlink(draft)
            raise
        return _version(status, content)

    def sync(self) -> None:
        """Flushes the copies that were not flushed singly, since many reach the disk sooner together."""
        if self._copies > _SYNCED_ONE_BY_ONE:
            os.sync()


def _version(status: os.stat_result, content: str) -> Version:
    kind = "file" if stat.S_ISREG(status.st_mode) else "folder" if stat.S_ISDIR(status.st_mode) else "link"
    return Version(kind, content, stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)


def hash_of(path: str, also: Callable[[bytes], object] = len) -> str:
    import hashlib  # A command that replaces no file is spared its import.

    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
            also(chunk)
    return digest.hexdigest()


def entry_path(path: str) -> str:
    """One spelling for a file or a link, however its folder is reached."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def status_of(path: str) -> os.stat_result | None:
    """A file's status, or None if it is absent, a socket or a pipe, which hold nothing."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None


def walk(top: str, strict: bool = True) -> Iterator[tuple[str, os.stat_result]]:
    """All that is below a folder. Unless strict, it passes over what cannot be listed."""
    waiting = [top]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if status := status_of(entry.path):
                        yield entry.path, status
                        waiting += [entry.path] * stat.S_ISDIR(status.st_mode)
        except OSError as error:
            if strict and not isinstance(error, FileNotFoundError):
                raise


def read_list(path: str) -> list[str]:
    """Reads a file in which each item ends with a NUL. A missing file has no items."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split("\0")[:-1]
    except FileNotFoundError:
        return []
