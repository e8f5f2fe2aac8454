"""Looks at the files that a call would change, to tell later whether they still are as its preview saw them."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable

from .records import FileState

ABSENT = "absent"
MAX_HASHED_BYTES = 64 << 20
MAX_SHOWN_BYTES = 1 << 20
_UNDECODED = re.compile("[\ud800-\udfff]")


def look_at(path: str) -> FileState:
    # Hermes resolves a path before it writes, so `absent/../x` is x, although the kernel finds nothing there.
    real = os.path.realpath(path)
    return FileState(path=path, real=real, content=_fingerprint(real))


def first_change(targets: Iterable[FileState]) -> str | None:
    for then in targets:
        now = look_at(then.path)
        if now.real != then.real:
            return f"{then.path} now leads to {now.real}, so the target changed since the preview"
        if now.content != then.content:
            how = "was created" if then.content == ABSENT else "was removed" if now.content == ABSENT else "was edited"
            return f"{then.path} {how}, so the target changed since the preview"
    return None


def file_text(path: str) -> str | None:
    """A file's exact text without a BOM, or None if it is absent. Raises `ValueError` if no diff can show it."""
    path = os.path.realpath(path)
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_SHOWN_BYTES:
        raise ValueError(f"{path} is not a regular file of at most 1 MiB")
    with open(path, encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        return file.read()


def is_text(content: str) -> bool:
    """Whether it is UTF-8 throughout."""
    return not _UNDECODED.search(content)


def is_plain(path: str) -> bool:
    """Whether a file is neither a program nor a second name for a file elsewhere."""
    if not os.path.exists(path):
        return True
    status = os.stat(path)
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and not status.st_mode & 0o111


def _fingerprint(path: str) -> str:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return "a folder"
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size} bytes, modified at {status.st_mtime_ns}"
        with open(path, "rb") as file:
            return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError as error:
        return f"unreadable ({error.strerror})"
