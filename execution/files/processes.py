"""Lists the machine's processes from /proc, without whatever their command lines may give away."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...policy.secrets.redaction import may_hold_secret

_KERNEL_THREAD = 0x200000
_INTERPRETER = re.compile(r"(?:python|pypy|node|bun|deno|ruby|perl|php|java|(?:ba|da|z)?sh)[\d.]*")
_PLAIN_OPTIONS = ("-m", "-u", "-B", "-I", "-P", "-O", "-jar")
_PATH = re.compile(r"[\w./+-]{1,120}")
_SCRIPT = re.compile(r"[\w./+-]{1,120}\.(?:py|[cm]?js|ts|rb|pl|php|sh|jar)|[\w./+-]{0,120}/bin/[\w.+-]{1,40}")
_SUBCOMMANDS = frozenset(
    {"chat", "cron", "daemon", "dashboard", "gateway", "run", "serve", "server", "start", "worker"}
)


class RunningProcess(NamedTuple):
    pid: int
    state: str
    age_s: float
    cpu_share: float
    """Since it started, as `ps` counts."""
    memory_bytes: int
    command: str


def read_proc(name: str) -> str:
    with open(name, "rb") as file:
        return file.read(1 << 20).decode(errors="replace")


def running() -> Iterator[RunningProcess]:
    """All but the kernel's threads and this process. psutil would add to the start of every worker."""
    ticks, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    uptime = float(read_proc("/proc/uptime").split()[0])
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError, IndexError):  # It has just ended.
            name, _, rest = read_proc(f"/proc/{pid}/stat").partition("(")[2].rpartition(")")
            fields = rest.split()
            if pid != os.getpid() and not int(fields[6]) & _KERNEL_THREAD:
                age = max(uptime - int(fields[19]) / ticks, 0.01)
                busy = (int(fields[11]) + int(fields[12])) / ticks
                command = outline(name, read_proc(f"/proc/{pid}/cmdline").rstrip("\0").split("\0"))
                yield RunningProcess(pid, fields[0], age, busy / age, int(fields[21]) * page, command)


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
