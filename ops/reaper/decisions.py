"""Decides what to end and what to spare, and says why. Where evidence is missing, the decision is to spare."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..terminal.quantities import duration, size
from . import programs
from .activity import ActivityCheck
from .processes import Process, ProcessTable, total_pss
from .programs import Kind
from .scan import Branch, Hermes, ProcessScan

_NEVER_REAPED: dict[Kind, str] = {
    "gateway": "the gateway",
    "dashboard": "the dashboard",
    "serve": "Hermes's server",
    "cron": "a cron worker",
    "kanban": "a kanban worker",
    "one-shot": "a one-shot run or a worker, which ends by itself",
    "backend": "it serves another program",
    "command": "a Hermes command, not a chat",
    "proxy": "the shared MCP proxy",
    "unknown": "its arguments are hidden, and it is not seen to be at a chat prompt",
}
_SUPERVISORS = ("s6-supervise", "runsv", "supervise", "supervisord", "supervise-daemo")
_CONTAINER_INITS = ("tini", "docker-init", "dumb-init", "catatonit", "podman-init")


class Limits(NamedTuple):
    idle: float
    max_memory: int | None = None
    min_idle: float = 0
    """Even over `max_memory`, a session that was active within this many seconds is in use."""
    surplus: bool = False


@dataclass
class ReapDecision:
    kind: str
    processes: tuple[Process, ...]
    """The process that was judged, then its tree."""
    reap: bool
    reason: str
    idle: float | None = None
    """Set for a session that nothing but recent activity could save."""
    stop_first: tuple[Process, ...] = ()
    """These get the chance to close the rest of the tree themselves."""
    receipt: str | None = None
    """Set once it is carried out."""
    survivors: Sequence[int] = ()

    @property
    def head(self) -> Process:
        return self.processes[0]

    @property
    def pss(self) -> int:
        return total_pss(self.processes)

    def entries(self) -> Iterator[dict[str, Any]]:
        for process in self.processes:
            is_head = process == self.head
            outcome = {"outcome": "survived" if process.pid in self.survivors else "ended", "receipt": self.receipt}
            yield {
                "pid": process.pid,
                "reason": self.reason if is_head else f"in the tree of pid {self.head.pid}: {self.reason}",
                "kind": self.kind if is_head else "child",
                "root": self.head.pid,
                "command": programs.shown(process.argv),
                "pss": process.pss,
                **(outcome if self.receipt else {}),
            }


def judge(scan: ProcessScan, limits: Limits, now: float) -> list[ReapDecision]:
    """A decision for every tree of the scan. No process is in two of them."""
    activity_check = ActivityCheck(scan, now)
    decisions = [_judge_stray(stray, scan) for stray in scan.strays]
    for hermes in scan.hermes:
        decision = _judge_hermes(hermes, scan, activity_check, limits)
        copies = [] if decision.reap else list(_judge_copies(hermes, scan, limits))
        apart = {process for copy in copies for process in copy.processes}
        decisions += [replace(decision, processes=tuple(p for p in decision.processes if p not in apart)), *copies]
    denied = "access is denied, so its home is unknown"
    decisions += [ReapDecision("unknown", (process,), False, denied) for process in scan.unreadable]
    return decisions if limits.max_memory is None else _fit(decisions, limits.max_memory, limits.min_idle)


def surplus_copies(hermes: Hermes) -> Iterator[tuple[Branch, Branch]]:
    """Each surplus server with the copy that stays: one that is still connected, and of those the newest."""
    copies = defaultdict(list)
    for server in hermes.servers if hermes.kind != "proxy" else ():
        head = server.head
        # One command with two environments is two servers, as for two accounts.
        if head.environment:
            copies[head.parent, server.command, head.link("cwd"), frozenset(head.environment.items())].append(server)
    for same in copies.values():
        if len(same) > 1:
            *surplus, kept = sorted(same, key=lambda server: not server.head.is_abandoned(0))
            yield from ((server, kept) for server in surplus)


def _judge_hermes(hermes: Hermes, scan: ProcessScan, activity_check: ActivityCheck, limits: Limits) -> ReapDecision:
    processes = tuple(hermes.processes)
    spared = (
        _NEVER_REAPED.get(hermes.kind)
        or _out_of_reach(hermes.process, scan)
        or session_service_role(hermes.process, scan.table)
        or _managed_by_another(hermes, scan)
    )
    if spared:
        return ReapDecision(hermes.kind, processes, False, spared)
    idle, last, busy = activity_check.activity(hermes)
    if busy or idle is None:
        return ReapDecision(hermes.kind, processes, False, busy or "its idle time is unknown")
    reap = idle >= limits.idle
    reason = f"idle for {duration(idle)}" if reap else f"in use: {last} {duration(idle)} ago"
    return ReapDecision(hermes.kind, processes, reap, reason, idle, tuple(hermes.own_processes))


def _judge_stray(stray: Branch, scan: ProcessScan) -> ReapDecision:
    spared = service_role(stray.head, scan.table) or _not_an_orphan(stray, scan) or _must_stay(stray, scan)
    if spared:
        return ReapDecision("stray", stray.processes, False, spared)
    return ReapDecision("orphan", stray.processes, True, "an MCP server whose Hermes is gone")


def _not_an_orphan(stray: Branch, scan: ProcessScan) -> str | None:
    """Why a writer of the MCP log may be something else than a server that has lost its Hermes.

    Whatever a server starts inherits that log, and may inherit its streams and bear its name. So only Hermes's watchdog
    and a known server count as one.
    """
    head = stray.head
    if stray.role == "watchdog":
        return "Hermes's watchdog, which ends that Hermes's servers and then itself"
    watched = programs.watched_parent(head.argv)
    if watched is not None:
        return f"the program that started it, pid {watched}, is alive" if watched == head.parent else None
    if _may_have_a_client(stray):
        return "another program may still be using it"
    if not scan.is_known_server(head):
        return "its command is not in `mcp_servers`, so it may be a server's helper"
    if head.is_fork:
        return "a server forked it, so it is a helper"
    if not (head.is_channel(0) or head.is_channel(1)):
        return "it is not connected like an MCP server, so it may be a server's helper"
    return None


def _may_have_a_client(stray: Branch) -> bool:
    head = stray.head
    if head.is_channel(0):
        return not head.is_abandoned(0)
    # A wrapper such as the proxy's watchdog hands its input down, and closes its own copy.
    others = [(head, 1), *((process, 0) for process in stray.processes[1:])]
    return bool(head.terminal) or any(each.is_channel(end) and not each.is_abandoned(end) for each, end in others)


def _judge_copies(hermes: Hermes, scan: ProcessScan, limits: Limits) -> Iterator[ReapDecision]:
    for server, kept in surplus_copies(hermes):
        reason = f"a surplus copy of pid {kept.head.pid} under pid {hermes.process.pid}"
        spared = _must_stay(server, scan) or (None if limits.surplus else "--surplus ends it")
        yield ReapDecision("surplus", server.processes, not spared, f"{reason}; {spared}" if spared else reason)


def _must_stay(branch: Branch, scan: ProcessScan) -> str | None:
    if branch.keeps:
        return f"pid {branch.keeps.pid} ({branch.keeps.name}) is no part of an MCP server, and would end with it"
    return _out_of_reach(branch.head, scan)


def _out_of_reach(head: Process, scan: ProcessScan) -> str | None:
    we = scan.table.by_pid.get(os.getpid())
    if we and head in (we, *scan.table.ancestors(we)):
        return "this command runs inside it"
    return None if head.is_in_our_container() else "it runs in another container; run `reap` there"


def _managed_by_another(session: Hermes, scan: ProcessScan) -> str | None:
    above = set(scan.table.ancestors(session.process))
    owner = next((hermes for hermes in scan.hermes if hermes.process in above), None)
    return f"started by pid {owner.process.pid} ({owner.kind}), which manages it" if owner else None


def _fit(decisions: list[ReapDecision], limit: int, min_idle: float) -> list[ReapDecision]:
    """Turns spared sessions into targets, longest idle first, until the rest is within the limit."""
    spared = [decision for decision in decisions if not decision.reap]
    pauses = [(each.idle, each) for each in spared if each.idle is not None and each.idle >= min_idle]
    excess = sum(decision.pss for decision in spared) - limit
    ended: dict[Process, ReapDecision] = {}
    for idle, session in sorted(pauses, key=lambda pause: -pause[0]):
        if excess <= 0:
            break
        reason = f"idle for {duration(idle)}, with Hermes {size(excess)} over its limit of {size(limit)}"
        ended[session.head] = replace(session, reap=True, reason=reason)
        excess -= session.pss
        # Its surplus copies were judged apart, and go with it.
        own_pids = {process.pid for process in session.stop_first}
        for copy in spared:
            if copy.kind == "surplus" and copy.head.parent in own_pids:
                ended[copy.head] = replace(copy, reap=True, reason=f"in the tree of pid {session.head.pid}")
                excess -= copy.pss
    return [ended.get(decision.head, decision) for decision in decisions]


def service_role(process: Process, table: ProcessTable) -> str | None:
    """Whether it is the main process of a service or a container, whose end would stop or restart the whole.

    Hanging under pid 1 or a service manager proves nothing: that is where orphans go.
    """
    parent = table.parent(process)
    if process.pid == 1 or (parent and parent.name in _CONTAINER_INITS and table.children(parent)[0] == process):
        return "the container's main process"
    # As pid 1, a supervisor also adopts orphans. Its own programs stay in its process session.
    if parent and parent.name in _SUPERVISORS and (parent.pid != 1 or process.session == parent.session):
        return f"the main process of a service under {parent.name}"
    if process.environment.get("SYSTEMD_EXEC_PID") == str(process.pid):
        return "the main process of a systemd service"
    return None


def session_service_role(session: Process, table: ProcessTable) -> str | None:
    """Whether a session is a service's main process, or its command behind a wrapper script."""
    first = table.by_pid.get(1)
    has_console = first and first.terminal_number and first.terminal_number == session.terminal_number
    if has_console or any("/run/s6/basedir/scripts/rc.init" in each.argv for each in table.ancestors(session)):
        return "the container's main process"
    leader = table.by_pid.get(session.session, session)
    manager = table.parent(leader)
    # systemd before version 248 does not name the main process, and setproctitle wipes the environment.
    if manager and manager.name == "systemd" and ".service\n" in leader.text("cgroup"):
        return "the main process of a systemd service"
    return service_role(session, table) or service_role(leader, table)
