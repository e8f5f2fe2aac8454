"""Finds the processes that have a file open or mapped. Each would go on with the old file if it were replaced."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..confinement.copies import status_of

_LOCK = re.compile(r" (\d+) ([0-9a-f]+):([0-9a-f]+):(\d+) ")
_MAPPED = re.compile(rb"^\S+ .w.s \S+ \S+ \d+ +(/.*)", re.MULTILINE)


def users_of(paths: Iterable[str]) -> dict[str, str]:
    """For each file that is in use, one such process in words."""
    by_inode = {(status.st_dev, status.st_ino): path for path in paths if (status := status_of(path))}
    return {by_inode[file]: _named(pid) for pid, file in (_open_files() if by_inode else ()) if file in by_inode}


def _open_files() -> Iterator[tuple[str, tuple[int, int]]]:
    """Another user's open files are hidden, but their locks are not, and a database's users hold one."""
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
