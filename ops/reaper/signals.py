"""Ends processes one by one, never as a group, and only while each is still the process that was judged."""

import errno
import os
import signal
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from .processes import Process


def send(process: Process, number: signal.Signals) -> bool:
    """False if the process is gone, another has taken its pid, or the signal is not permitted."""
    with suppress(ProcessLookupError, PermissionError), ExitStack() as stack:
        # A handle opened before the check cannot come to mean another process after it.
        handle = _open_handle(process.pid)
        if handle is not None:
            stack.callback(os.close, handle)
        if not process.is_alive():
            return False
        if handle is None:
            os.kill(process.pid, number)
        else:
            signal.pidfd_send_signal(handle, number)
        return True
    return False


def wait(processes: Iterable[Process], seconds: float) -> None:
    give_up = time.monotonic() + seconds
    for process in processes:
        while process.is_alive() and time.monotonic() < give_up:
            time.sleep(0.05)


def _open_handle(pid: int) -> int | None:
    """None before Linux 5.3, under an old seccomp profile, or in a Python built without pidfds."""
    try:
        return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EPERM):
            return None
        raise ProcessLookupError from error
