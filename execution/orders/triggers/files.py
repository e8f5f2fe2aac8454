"""Finds the files that a trigger's glob matches, and tells whether each has finished arriving."""

import fcntl
import glob
import os
import re
import signal
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import PurePath
from typing import NamedTuple

from .store import SeenFile, TriggerError

SETTLE_S = 3.0
MAX_FILES = 50_000
# What programs call a file until it is whole, and the locks, drafts and thumbnails that they keep beside it.
_WORKING_FILE = re.compile(
    r"""(?: \.(?:part|partial|filepart|(?:cr|op)?download|crswap|aria2|!qb|!ut|!sync|te?mp|sw[nopx]|lock|lck|laccdb)
          | \.(?:incomplete|uploading|in-?progress|_copying_|bc!|fdmdownload)
          | ~ | :zone\.identifier | \.(?:db|sqlite3?)-(?:journal|wal|shm)
          | (?:^|/)(?:~[^/]* | \#[^/]*\# | thumbs\.db | desktop\.ini | icon\r)
        )$ | (?:^|/)(?:@eadir|__macosx|\$recycle\.bin|[^/]*\.download)/""",
    re.VERBOSE | re.IGNORECASE,
)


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
    paths = list(islice(_paths(pattern), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise TriggerError(f"{pattern} matches over {MAX_FILES:,} files; narrow it, or move old ones away")
    found = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                stamp = f"{status.st_size}:{status.st_mtime_ns}"
                found[path] = FoundFile(stamp, f"{status.st_dev}:{status.st_ino}", status.st_mtime, status.st_ctime)
    return found


def _paths(pattern: str) -> Iterator[str]:
    """The paths that match, in any case and form of Unicode. A working file matches only if the glob asks for such."""
    folders, name = os.path.split(pattern)
    start, wanted = len(folder_of(pattern)), _folded(name)
    wants_working_files = _WORKING_FILE.search(pattern[start:])
    everything = name if name == "**" else ".*" if name.startswith(".") else "*"
    for path in glob.iglob(os.path.join(folders, everything), recursive=True):
        is_named = fnmatchcase(_folded(os.path.basename(path)), wanted)
        if is_named and (wants_working_files or not _WORKING_FILE.search(path[start:])):
            yield path


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def file_system_of(pattern: str) -> str | None:
    """The file system that its folder is on just now, if the folder can be listed."""
    with suppress(OSError), os.scandir(folder := folder_of(pattern)):
        return str(os.stat(folder).st_dev)
    return None


def has_settled(path: str, found: FoundFile, now: float) -> bool:
    # A file server's clock may be ahead of ours.
    is_still = abs(now - found.touched) >= SETTLE_S
    is_placeholder = any(os.path.exists(path + ending) for ending in (".part", ".aria2"))
    return is_still and not is_placeholder and not _is_being_written(path)


def _is_being_written(path: str) -> bool:
    """Whether a file is open for writing, as far as the kernel tells by refusing a read lease on it."""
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
