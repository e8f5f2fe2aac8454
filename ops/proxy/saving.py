"""What sharing would do to the memory of the MCP servers that run now. An estimate."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from ..reaper.scan import Branch, ProcessScan
from .launch import Launch

# From the benchmark in docs/figures.md.
_PROXY_BYTES = 25 * 2**20
_GUARD_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Saving:
    hermes_processes: int
    copies: dict[str, int]
    now_bytes: int
    shared_bytes: int

    def sentence(self) -> str:
        now, shared = round(self.now_bytes / 2**20), round(self.shared_bytes / 2**20)
        processes = f"{self.hermes_processes} Hermes process{'' if self.hermes_processes == 1 else 'es'}"
        if not any(self.copies.values()):
            cost = f"the proxy and its servers take {now} MB" if now else f"sharing would cost about {shared} MB"
            return f"No Hermes process runs its own copy of these servers now; {cost}."
        change = f"from {now} MB in {processes} to {shared} MB, proxy included"
        if shared > now:
            return f"Sharing would cost about {shared - now} MB: {change}. It pays with several Hermes processes."
        return f"Sharing would save about {now - shared} MB: {change}."


def estimate(home: Path, launches: dict[str, Launch]) -> Saving | None:
    """None where processes cannot be measured."""
    if sys.platform != "linux":
        return None
    found = ProcessScan(home).hermes
    proxies = [hermes for hermes in found if hermes.kind == "proxy"]
    users = [
        (hermes, branch)
        for hermes in found
        for branch in hermes.servers
        if hermes.kind != "proxy" and any(_runs(branch, launch) for launch in launches.values())
    ]
    copies = {launch: [branch for _, branch in users if _runs(branch, launch)] for launch in launches.values()}
    behind_proxy = [branch for proxy in proxies for branch in proxy.servers]
    to_start = [
        mean(map(_without_watchdog, branches)) + _GUARD_BYTES
        for launch, branches in copies.items()
        if branches and not any(_runs(branch, launch) for branch in behind_proxy)
    ]
    proxy_bytes = sum(proxy.pss for proxy in proxies)
    return Saving(
        hermes_processes=len({hermes.process.pid for hermes, _ in users}),
        copies={name: len(copies[launch]) for name, launch in launches.items()},
        now_bytes=proxy_bytes + sum(branch.pss for _, branch in users),
        shared_bytes=(proxy_bytes or _PROXY_BYTES) + round(sum(to_start)),
    )


def _runs(branch: Branch, launch: Launch) -> bool:
    """The gateway's PATH may find the program elsewhere, and a guard or an interpreter may stand before it."""
    program, *arguments = branch.command[-len(launch.argv) :]
    return os.path.basename(program) == os.path.basename(launch.argv[0]) and tuple(arguments) == launch.argv[1:]


def _without_watchdog(branch: Branch) -> int:
    return branch.pss - ((branch.head.pss or 0) if branch.command != branch.head.argv else 0)
