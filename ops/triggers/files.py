"""Finds the files that a trigger's glob matches, and tells whether each has finished arriving."""

import fcntl
import glob
import os
import signal
import stat
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import PurePath
from typing import NamedTuple

from .store import SeenFile, TriggerError

SETTLE_S = 3.0
MAX_FILES = 50_000
# What browsers, editors and sync programs call a file until it is whole.
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")


class FoundFile(NamedTuple):
    stamp: str
    inode: str
    """With its file system, as `device:number`."""
    modified: float
    touched: float
    """When it was last written, moved or renamed. No program can set this back."""

    @property
    def seen(self) -> SeenFile:
        return SeenFile(self.stamp, self.inode)


def folder_of(pattern: str) -> str:
    """The deepest folder that holds every match. A name that was escaped stands for itself."""
    names = [name.replace("[[]", "\0").replace("[*]", "\1").replace("[?]", "\2") for name in PurePath(pattern).parts]
    fixed = takewhile(lambda name: not glob.has_magic(name), names[:-1])
    return os.path.join(*fixed).translate({0: "[", 1: "*", 2: "?"})


def matching(pattern: str) -> dict[str, FoundFile]:
    paths = list(islice(glob.iglob(pattern, recursive=True), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise TriggerError(f"{pattern} matches over {MAX_FILES:,} files; narrow it, or move old ones away")
    found = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and (pattern.endswith(_UNFINISHED) or not path.endswith(_UNFINISHED)):
                stamp = f"{status.st_size}:{status.st_mtime_ns}"
                found[path] = FoundFile(stamp, f"{status.st_dev}:{status.st_ino}", status.st_mtime, status.st_ctime)
    return found


def file_system_of(pattern: str) -> str | None:
    """That which its folder is on just now, if the folder can be listed."""
    with suppress(OSError), os.scandir(folder := folder_of(pattern)):
        return str(os.stat(folder).st_dev)
    return None


def has_settled(path: str, found: FoundFile, now: float) -> bool:
    # A file server's clock may be ahead of ours.
    is_still = abs(now - found.touched) >= SETTLE_S
    return is_still and not os.path.exists(f"{path}.part") and not _is_being_written(path)


def _is_being_written(path: str) -> bool:
    """The kernel grants no read lease on a file that is open for writing. Where it cannot tell, time alone counts."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        # A writer that comes meanwhile would end this process with SIGIO.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except (OSError, AttributeError) as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
