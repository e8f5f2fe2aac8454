"""The kernel's view of processes. Any of them may vanish or deny access at any moment, and that is no error.

This reads /proc itself, since psutil shows neither where pipes and sockets lead nor a process's namespaces.
"""

import errno
import os
import re
import select
import signal
import sys
import termios
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ...planner.errors import PlannerError
from . import sockets

_PF_FORKNOEXEC = 0x40
_TERMINAL = re.compile(r"/dev/(pts/\d+|tty[A-Za-z]*\d+)")
_ACCESS_INTERVAL_S = 8
_WATCHED = re.compile(r"^tfd: *(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Process:
    """One process. What is needed of every process is read at once, and the rest when it is first asked for."""

    pid: int
    start_ticks: int
    """With the pid, the process's identity: a recycled pid has another start."""
    parent: int
    uid: int
    name: str
    session: int
    terminal_number: int
    is_in_foreground: bool = field(compare=False)
    """Whether its process group is the one that its terminal serves."""
    is_fork: bool = field(compare=False)
    """Whether it still runs the program of the process that made it."""

    @classmethod
    def read(cls, pid: int) -> "Process | None":
        """Looks at one process. None if it is gone or a zombie."""
        head, _, tail = _read(pid, "stat").rpartition(b") ")
        fields = tail.split()
        try:
            uid = os.stat(f"/proc/{pid}").st_uid
        except OSError:
            return None
        if len(fields) < 20 or fields[0] in (b"Z", b"X"):
            return None
        name = os.fsdecode(head.partition(b"(")[2])
        parent, group, session, terminal, foreground = map(int, fields[1:6])  # See proc_pid_stat(5).
        is_fork = bool(int(fields[6]) & _PF_FORKNOEXEC)
        return cls(pid, int(fields[19]), parent, uid, name, session, terminal, group == foreground, is_fork)

    @property
    def identity(self) -> tuple[int, int]:
        return self.pid, self.start_ticks

    def is_alive(self) -> bool:
        now = Process.read(self.pid)
        return now is not None and now.identity == self.identity

    @property
    def started(self) -> float:
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted + self.start_ticks / os.sysconf("SC_CLK_TCK")

    @cached_property
    def argv(self) -> tuple[str, ...]:
        return tuple(self.text("cmdline").rstrip("\0").split("\0"))

    @cached_property
    def environment(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.text("environ").split("\0") if "=" in entry)

    @cached_property
    def files(self) -> dict[int, str]:
        """What each open descriptor leads to. Empty if that is denied."""
        try:
            return {int(number): file for number in os.listdir(self.path("fd")) if (file := self.link(f"fd/{number}"))}
        except OSError:
            return {}

    @cached_property
    def pss(self) -> int | None:
        """Bytes of memory, each shared page divided among its users. None if that is denied."""
        _, found, rest = self.text("smaps_rollup").partition("\nPss:")
        return int(rest.split()[0]) * 1024 if found else None

    def is_in_our_container(self) -> bool:
        return self.link("ns/pid") == os.readlink("/proc/self/ns/pid")

    def sees_as(self, its_path: str, folder: Path) -> bool:
        """Whether that path is `folder` for this process, which may have other mounts than we have."""
        try:
            return os.path.samefile(self.path("root" + its_path if its_path[:1] == "/" else f"cwd/{its_path}"), folder)
        except OSError:
            return False

    def is_channel(self, number: int) -> bool:
        """Whether a descriptor is a pipe, as Python gives its children, or a socket, as Node does."""
        return self.link(f"fd/{number}").startswith(("pipe:", "socket:"))

    def is_abandoned(self, number: int) -> bool:
        """Whether standard input (0) or output (1) is a channel whose far end is known to be closed."""
        file = self.link(f"fd/{number}")
        if inode := sockets.inode_of(file):
            return sockets.is_hung_up(inode)
        with suppress(OSError):
            if file.startswith("pipe:"):
                flags = (os.O_WRONLY if number else os.O_RDONLY) | os.O_NONBLOCK
                with open(os.open(self.path(f"fd/{number}"), flags), "rb", buffering=0) as pipe:
                    poller = select.poll()
                    poller.register(pipe, select.POLLHUP | select.POLLERR)
                    return bool(poller.poll(0))
        return False

    def blocking_sockets(self) -> set[int]:
        """The inodes of its sockets, without those that an event loop watches."""
        loops = [number for number, file in self.files.items() if file == "anon_inode:[eventpoll]"]
        watched = {self.files.get(int(fd)) for loop in loops for fd in _WATCHED.findall(self.text(f"fdinfo/{loop}"))}
        return set(filter(None, (sockets.inode_of(file) for file in self.files.values() if file not in watched)))

    @property
    def terminal(self) -> str | None:
        found = _TERMINAL.fullmatch(self.link("fd/0"))
        return found[1] if found else None

    def last_input(self) -> float | None:
        """The latest moment at which something may have been typed. Output and CPU time do not move it."""
        with suppress(OSError):
            if self.terminal:
                accessed = os.stat(self.path("fd/0")).st_atime
                # The kernel records only the first input of each interval.
                return max(self.started, (accessed // _ACCESS_INTERVAL_S + 1) * _ACCESS_INTERVAL_S)
        return None

    def is_at_a_prompt(self) -> bool:
        """Whether it reads every key itself, Ctrl-C included, as Hermes's chat does and its menus do not."""
        with suppress(OSError, termios.error):
            # In the background, the terminal's mode is some other program's.
            if self.terminal and self.is_in_foreground:
                with open(os.open(self.path("fd/0"), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb") as terminal:
                    return not termios.tcgetattr(terminal)[3] & (termios.ICANON | termios.ISIG)
        return False

    def send(self, number: signal.Signals) -> bool:
        """Signals it alone, never its group. False if it is gone, another has taken its pid, or that is denied."""
        with suppress(ProcessLookupError, PermissionError), ExitStack() as stack:
            # A handle opened before the check cannot come to mean another process after it.
            if (handle := _open_handle(self.pid)) is not None:
                stack.callback(os.close, handle)
            if not self.is_alive():
                return False
            if handle is None:
                os.kill(self.pid, number)
            else:
                signal.pidfd_send_signal(handle, number)
            return True
        return False

    def path(self, entry: str) -> str:
        return f"/proc/{self.pid}/{entry}"

    def text(self, entry: str) -> str:
        return os.fsdecode(_read(self.pid, entry))

    def link(self, entry: str) -> str:
        try:
            return os.readlink(self.path(entry)).removesuffix(" (deleted)")
        except OSError:
            return ""


class ProcessTable:
    """Every process that can be seen now, oldest first."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise PlannerError("looking at processes needs Linux's /proc; run this on the machine that runs Hermes")
        found = filter(None, (Process.read(int(name)) for name in os.listdir("/proc") if name.isdigit()))
        self.by_pid = {process.pid: process for process in sorted(found, key=lambda p: (p.start_ticks, p.pid))}
        self._children: dict[int, list[Process]] = defaultdict(list)
        for process in self.by_pid.values():
            if parent := self.parent(process):
                self._children[parent.pid].append(process)

    def parent(self, process: Process) -> Process | None:
        parent = self.by_pid.get(process.parent)
        # A parent younger than its child took over the pid during the scan.
        return parent if parent and parent.start_ticks <= process.start_ticks else None

    def children(self, process: Process) -> list[Process]:
        return self._children.get(process.pid, [])

    def ancestors(self, process: Process) -> Iterator[Process]:
        while parent := self.parent(process):
            yield (process := parent)


def total_pss(processes: Iterable[Process]) -> int:
    return sum(process.pss or 0 for process in processes)


def _read(pid: int, entry: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{entry}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _open_handle(pid: int) -> int | None:
    """A pidfd. None before Linux 5.3, under an old seccomp profile, or in a Python built without them."""
    try:
        return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EPERM):
            return None
        raise ProcessLookupError from error
