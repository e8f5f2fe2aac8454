"""The `machine_state` capability: disks, memory, load, processes and the clock. It runs no program."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ...planner.capabilities.record import Arguments
from ..files.logs import size
from ..files.processes import RunningProcess, read_proc, running
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import AgentUse, Reader, as_shell_output, same

if TYPE_CHECKING:
    from ..evidence.situation import Situation

MAX_PROCESSES = 30
TOP = 8
_CGROUP = "/sys/fs/cgroup"
# What the agent would have run, which is what the operator's guards are asked about.
_COMMANDS = {"disk": "df -h", "memory": "free -h", "load": "uptime", "processes": "ps aux", "clock": "date"}
_PROGRAMS = {
    "df": ("disk",), "free": ("memory",), "uptime": ("load",), "nproc": ("load",), "date": ("clock",),
    "ps": ("processes",), "pgrep": ("processes",), "pidof": ("processes",), "top": ("load", "memory", "processes"),
}  # fmt: skip
_PROC_FILES = {"/proc/meminfo": "memory", "/proc/loadavg": "load", "/proc/uptime": "load"}
# Asking one of these can hang for as long as its server is away.
_REMOTE = re.compile(r"nfs\d?|cifs|smb\w*|9p|ceph|fuse\.(?!lxcfs|portal|gvfsd).*")
_NO_DISK = re.compile(r"(?:dev)?tmpfs|squashfs|autofs|efivarfs|fuse\..*")


@dataclass
class MachineState:
    part: Literal["disk", "memory", "load", "processes", "clock"]
    name: str | None = None
    """A word of the processes that must be among those listed."""


def machine_state(arguments: dict[str, Any], access: Access) -> Finding:
    if arguments["part"] == "clock":
        return Finding((Passage(access.facts["now"]),))
    try:
        if arguments["part"] == "processes":
            lines, note = _processes(arguments["name"])
        else:
            lines, note = {"disk": _disks, "memory": _memory, "load": _load}[arguments["part"]]()
    except (OSError, KeyError, ValueError):
        raise Skip("this machine's /proc does not tell") from None
    return Finding(tuple(map(Passage, lines)), note, indivisible=True)


def _disks() -> tuple[list[str], str]:
    lines: dict[int, str] = {}
    remote = []
    for _, place, kind, *_ in sorted(
        map(str.split, read_proc("/proc/self/mounts").splitlines()), key=lambda m: len(m[1])
    ):
        place = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), place)
        if place != "/" and _REMOTE.fullmatch(kind):
            remote.append(place)
        elif place in ("/", "/tmp") or not _NO_DISK.fullmatch(kind):
            with suppress(OSError):
                if (disk := os.statvfs(place)).f_blocks and os.path.isdir(place):
                    lines.setdefault(os.stat(place).st_dev, f"{place} {kind}: {_space(disk)}")
    return list(lines.values()), f"left out: network mounts at {', '.join(remote[:5])}" if remote else ""


def _space(disk: os.statvfs_result) -> str:
    used, free = (disk.f_blocks - disk.f_bfree) * disk.f_frsize, disk.f_bavail * disk.f_frsize
    inodes = f", {1 - disk.f_ffree / disk.f_files:.0%} of inodes used" if disk.f_files else ""
    share = -(-100 * used // max(used + free, 1))  # Rounded up, as `df` does.
    return f"{size(free)} free of {size(disk.f_blocks * disk.f_frsize)}, {size(used)} used ({share}%){inodes}"


def _memory() -> tuple[list[str], str]:
    fields = (line.split() for line in read_proc("/proc/meminfo").splitlines())
    info = {name.rstrip(":"): int(kilobytes) * 1024 for name, kilobytes, *_ in fields}
    total, available, swap = info["MemTotal"], info["MemAvailable"], info["SwapTotal"]
    lines = [
        f"Memory: {size(available)} available of {size(total)}, {size(total - available)} used",
        f"Swap: {size(swap - info['SwapFree'])} used of {size(swap)}" if swap else "Swap: none",
    ]
    with suppress(OSError, ValueError):  # With no limit, the file says "max".
        used, limit = (int(read_proc(f"{_CGROUP}/memory.{name}")) for name in ("current", "max"))
        lines.append(f"This container: {size(used)} used, cache included, of its limit of {size(limit)}")
    return lines, ""


def _load() -> tuple[list[str], str]:
    averages, uptime = read_proc("/proc/loadavg").split()[:3], float(read_proc("/proc/uptime").split()[0])
    cpus = len(os.sched_getaffinity(0))
    lines = [f"Load average over 1, 5 and 15 minutes: {', '.join(averages)}, on {cpus} CPUs", f"Uptime: {_age(uptime)}"]
    with suppress(OSError, IndexError):
        waits = (f"{name} {read_proc(f'/proc/pressure/{name}').split()[2][6:]}%" for name in ("cpu", "memory", "io"))
        lines.append(f"Share of the last minute in which some process waited for: {', '.join(waits)}")
    return lines, ""


def _processes(name: str | None) -> tuple[list[str], str]:
    everyone = sorted(running(), key=lambda process: -process.cpu_share)
    chosen, note = everyone, "arguments are left out"
    if len(everyone) > MAX_PROCESSES:
        words = [word for word in (name and name.lower(), "hermes") if word]
        named = [[process for process in everyone if word in process.command.lower()] for word in words]
        largest = sorted(everyone, key=lambda process: -process.memory_bytes)
        chosen = list(
            dict.fromkeys([*(one for found in named for one in found[:TOP]), *everyone[:TOP], *largest[:TOP]])
        )
        counts = (
            f"{min(len(found), TOP)} of {len(found)} named {word}" for word, found in zip(words, named, strict=True)
        )
        note = f"{len(chosen)} of {len(everyone)} processes: the busiest, the largest, {', '.join(counts)}; {note}"
    return ["PID, state, running for, CPU since its start, memory, command", *map(_row, chosen)], note


def _row(process: RunningProcess) -> str:
    figures = f"{_age(process.age_s)}, {process.cpu_share:.0%}, {size(process.memory_bytes)}"
    return f"{process.pid}, {process.state}, {figures}, {process.command}"


def _age(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    return (
        f"{hours // 24}d {hours % 24}h"
        if hours >= 24
        else f"{hours}h {minutes}m"
        if seconds >= 60
        else f"{seconds:.0f}s"
    )


def local_time(situation: "Situation") -> str:
    """In the agent's zone. It runs in the parent, since the worker cannot open a zone's file."""
    from datetime import datetime
    from zoneinfo import ZoneInfo

    now = datetime.now().astimezone()
    with suppress(KeyError, ValueError, OSError):
        now = now.astimezone(ZoneInfo(situation.host.timezone))
    return now.strftime("%A %Y-%m-%d %H:%M:%S %Z (UTC%z)")


def _covers(use: AgentUse) -> Iterator[Arguments]:
    if use.program == "date" and any(word.startswith(("-d", "--date", "-r")) for word in use.words):
        return
    parts = [*_PROGRAMS.get(use.program, ()), *filter(None, map(_PROC_FILES.get, use.paths))]
    yield from ({"part": part} for part in parts)


READERS = [
    Reader(
        name="machine_state",
        arguments=MachineState,
        function=machine_state,
        starting_rung="brief",
        tool="terminal",
        tool_arguments=lambda arguments, finding: {"command": _COMMANDS[str(arguments["part"])]},
        tool_result=as_shell_output,
        sources=lambda situation: ["/proc", f"{_CGROUP}/memory.current", f"{_CGROUP}/memory.max"],
        supply=lambda situation, seconds_left, arguments: Supplies({"now": local_time(situation)}),
        stands_for=("terminal",),
        matches=same("part"),
        covers=_covers,
    )
]
