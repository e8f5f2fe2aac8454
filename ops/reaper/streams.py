"""Whether anyone is left at the far end of a process's pipes and sockets. Nothing is read from them or written."""

import os
import select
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
