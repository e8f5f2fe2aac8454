"""The `machine_state` capability: disks, memory, load, processes and the clock. It runs no program."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...planner.calls import Arguments
from ...policy.secrets.redaction import may_hold_secret
from ..files.logs import size
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import AgentUse, Reader, as_shell_output, same

MAX_PROCESSES = 30
TOP = 8
_CGROUP = "/sys/fs/cgroup"
_SOURCES = ("/proc", f"{_CGROUP}/memory.current", f"{_CGROUP}/memory.max")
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
_KERNEL_THREAD = 0x200000
_INTERPRETER = re.compile(r"(?:python|pypy|node|bun|deno|ruby|perl|php|java|(?:ba|da|z)?sh)[\d.]*")
_PLAIN_OPTIONS = ("-m", "-u", "-B", "-I", "-P", "-O", "-jar")
_PATH = re.compile(r"[\w./+-]{1,120}")
_SCRIPT = re.compile(r"[\w./+-]{1,120}\.(?:py|[cm]?js|ts|rb|pl|php|sh|jar)|[\w./+-]{0,120}/bin/[\w.+-]{1,40}")
_SUBCOMMANDS = frozenset(
    {"chat", "cron", "daemon", "dashboard", "gateway", "run", "serve", "server", "start", "worker"}
)


@dataclass
class MachineState:
    part: Literal["disk", "memory", "load", "processes", "clock"]
    name: str | None = None
    """A word of the processes that must be among those listed."""


class _Process(NamedTuple):
    cpu_share: float
    """Since it started, as `ps` counts."""
    memory_bytes: int
    command: str
    row: str


def machine_state(arguments: Arguments, access: Access) -> Finding:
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
    mounts = map(str.split, _read("/proc/self/mounts").splitlines())
    for _, place, kind, *_ in sorted(mounts, key=lambda mount: len(mount[1])):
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
    fields = (line.split() for line in _read("/proc/meminfo").splitlines())
    info = {name.rstrip(":"): int(kilobytes) * 1024 for name, kilobytes, *_ in fields}
    total, available, swap = info["MemTotal"], info["MemAvailable"], info["SwapTotal"]
    lines = [
        f"Memory: {size(available)} available of {size(total)}, {size(total - available)} used",
        f"Swap: {size(swap - info['SwapFree'])} used of {size(swap)}" if swap else "Swap: none",
    ]
    with suppress(OSError, ValueError):  # With no limit, the file says "max".
        used, limit = (int(_read(f"{_CGROUP}/memory.{name}")) for name in ("current", "max"))
        lines.append(f"This container: {size(used)} used, cache included, of its limit of {size(limit)}")
    return lines, ""


def _load() -> tuple[list[str], str]:
    averages, uptime = _read("/proc/loadavg").split()[:3], float(_read("/proc/uptime").split()[0])
    cpus = len(os.sched_getaffinity(0))
    lines = [f"Load average over 1, 5 and 15 minutes: {', '.join(averages)}, on {cpus} CPUs", f"Uptime: {_age(uptime)}"]
    with suppress(OSError, IndexError):
        waits = (f"{name} {_read(f'/proc/pressure/{name}').split()[2][6:]}%" for name in ("cpu", "memory", "io"))
        lines.append(f"Share of the last minute in which some process waited for: {', '.join(waits)}")
    return lines, ""


def _processes(name: str | None) -> tuple[list[str], str]:
    everyone = sorted(_running(), key=lambda process: -process.cpu_share)
    chosen, note = everyone, "arguments are left out"
    if len(everyone) > MAX_PROCESSES:
        words = [word for word in (name and name.lower(), "hermes") if word]
        named = [[process for process in everyone if word in process.command.lower()] for word in words]
        largest = sorted(everyone, key=lambda process: -process.memory_bytes)
        chosen = list(dict.fromkeys(one for found in (*named, everyone, largest) for one in found[:TOP]))
        counts = (
            f"{min(len(found), TOP)} of {len(found)} named {word}" for word, found in zip(words, named, strict=True)
        )
        note = f"{len(chosen)} of {len(everyone)} processes: the busiest, the largest, {', '.join(counts)}; {note}"
    return ["PID, state, running for, CPU since its start, memory, command", *(process.row for process in chosen)], note


def _age(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 24:
        return f"{hours // 24}d {hours % 24}h"
    return f"{hours}h {minutes}m" if seconds >= 60 else f"{seconds:.0f}s"


def _covers(use: AgentUse) -> Iterator[Arguments]:
    if use.program == "date" and any(word.startswith(("-d", "--date", "-r")) for word in use.words):
        return
    parts = [*_PROGRAMS.get(use.program, ()), *filter(None, map(_PROC_FILES.get, use.paths))]
    yield from ({"part": part} for part in parts)


def _read(name: str) -> str:
    with open(name, "rb") as file:
        return file.read(1 << 20).decode(errors="replace")


def _running() -> Iterator[_Process]:
    """Every process but the kernel's threads and this one. psutil would add to the workers' memory."""
    ticks, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    uptime = float(_read("/proc/uptime").split()[0])
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError, IndexError):  # It has just ended.
            name, _, rest = _read(f"/proc/{pid}/stat").partition("(")[2].rpartition(")")
            fields = rest.split()
            if pid != os.getpid() and not int(fields[6]) & _KERNEL_THREAD:
                age = max(uptime - int(fields[19]) / ticks, 0.01)
                busy = (int(fields[11]) + int(fields[12])) / ticks
                command = outline(name, _read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0"))
                memory = int(fields[21]) * page
                row = f"{pid}, {fields[0]}, {_age(age)}, {busy / age:.0%}, {size(memory)}, {command}"
                yield _Process(busy / age, memory, command, row)


def outline(name: str, words: list[str]) -> str:
    """The program, its script and a well-known subcommand. Any other argument may be a secret or someone's message."""
    program = os.path.basename(words[0]) if _PATH.fullmatch(words[0]) else name.partition(" ")[0]
    kept, rest = [program], words[1:]
    if _INTERPRETER.fullmatch(program):
        while rest and rest[0] in _PLAIN_OPTIONS:
            kept.append(rest.pop(0))
        if rest and (_PATH if kept[-1] == "-m" else _SCRIPT).fullmatch(rest[0]):
            script = rest.pop(0)
            kept.append(os.path.basename(script) if may_hold_secret(script) else script)
    while rest and rest[0] in _SUBCOMMANDS:
        kept.append(rest.pop(0))
    return " ".join(kept) + " …" * bool(rest or " " in words[0])


READERS = [
    Reader(
        name="machine_state",
        arguments=MachineState,
        function=machine_state,
        starting_rung="brief",
        tool="terminal",
        tool_arguments=lambda arguments, finding: {"command": _COMMANDS[str(arguments["part"])]},
        tool_result=as_shell_output,
        supply=lambda situation, seconds_left, arguments: Supplies({"now": situation.local_time()}, sources=_SOURCES),
        stands_for=("terminal",),
        matches=same("part"),
        covers=_covers,
    )
]
