"""The watchdog of one server. When the server exits, or the proxy does, it ends all that the server started.

Run as `python -I -S watchdog.py LIFELINE COMMAND...` in a session of its own. LIFELINE is a pipe whose other end only
the proxy holds. There is one for each server, so it imports next to nothing.
"""

import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_EXIT_ON_EOF_S = 1.0
_EXIT_ON_TERM_S = 1.5


def watch(lifeline: int, command: list[str]) -> None:
    os.set_inheritable(lifeline, False)
    # Orphans now come to this process, even those that left its session, as a browser does.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    server = _start(command)
    os.close(0)
    os.close(1)
    while server not in _reap():
        if lifeline in select.select([lifeline, signals], [], [])[0]:
            _wait_for_children(_EXIT_ON_EOF_S)
            break
        if set(os.read(signals, 512)) != {signal.SIGCHLD}:
            break
    _end_descendants()


def _start(command: list[str]) -> int:
    if server := os.fork():
        return server
    try:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def _end_descendants() -> None:
    """Ends all below. Only children are signalled by pid, which cannot be recycled until they are reaped here."""
    os.killpg(0, signal.SIGTERM)
    told: set[int] = set()
    force_at = time.monotonic() + _EXIT_ON_TERM_S
    while not _wait_for_children(0.05):
        force = time.monotonic() > force_at
        if force and sys.platform != "linux":
            os.killpg(0, signal.SIGKILL)
        for child in _children():
            try:
                if force or (child not in told and os.getpgid(child) != os.getpid()):
                    os.kill(child, signal.SIGKILL if force else signal.SIGTERM)
            except PermissionError:
                pass  # Started through sudo. The others must still go.
            told.add(child)
        if time.monotonic() > force_at + 5:
            return


def _wait_for_children(seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while None not in _reap():
        if time.monotonic() > give_up:
            return False
        time.sleep(0.02)
    return True


def _reap() -> list[int | None]:
    """The children that have exited, and None if no child is left."""
    exited: list[int | None] = []
    try:
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            exited.append(pid)
    except ChildProcessError:
        exited.append(None)
    return exited


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(pid))
        except (OSError, IndexError):
            continue
    return children


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


if __name__ == "__main__":
    watch(int(sys.argv[1]), sys.argv[2:])
