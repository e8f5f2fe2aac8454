"""Whether anyone is left at the far end of a process's pipes and sockets. Nothing is read from them or written."""

import os
import select
import stat
from collections.abc import Iterable
from contextlib import suppress

from . import sockets
from .processes import Process


def is_channel(process: Process, number: int) -> bool:
    """Python gives its children pipes, and Node gives them socket pairs."""
    return process.link(f"fd/{number}").startswith(("pipe:", "socket:"))


def is_abandoned(process: Process, number: int) -> bool:
    """Whether standard input (0) or output (1) is a channel whose far end is known to be closed."""
    file = process.link(f"fd/{number}")
    if inode := sockets.inode_of(file):
        return sockets.unix_socket(inode).is_hung_up
    with suppress(OSError):
        if file.startswith("pipe:"):
            pipe = os.open(process.path(f"fd/{number}"), (os.O_WRONLY if number else os.O_RDONLY) | os.O_NONBLOCK)
            try:
                poller = select.poll()
                poller.register(pipe, select.POLLHUP | select.POLLERR)
                return bool(poller.poll(0))
            finally:
                os.close(pipe)
    return False


def has_outside_socket(tree: Iterable[Process]) -> bool:
    """Whether the tree listens, or is connected to anything but itself. Every event loop has a socket pair."""
    held = {inode for process in tree for inode in sockets.inodes(process)}
    return any(not found.is_hung_up and found.peer not in held for found in map(sockets.unix_socket, held))


def is_writing_a_file(process: Process) -> bool:
    """Apart from the file that its standard error goes to."""
    for number, file in process.files.items():
        path = process.path(f"fd/{number}")
        with suppress(OSError):
            is_ordinary = file.startswith("/") and file != process.files.get(2)
            # The link's own mode says how the file was opened.
            if is_ordinary and os.lstat(path).st_mode & stat.S_IWUSR and os.path.isfile(path):
                return True
    return False
