"""Decides what to end and what to spare, and says why. Where evidence is missing, the decision is to spare."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..terminal.quantities import duration, size
from . import programs, streams
from .activity import ActivityCheck
from .invocations import Kind
from .orphans import OrphanCheck
from .processes import Process, total_pss
from .scan import ProcessScan
from .services import service_role, session_service_role
from .trees import Branch, Hermes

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


@dataclass(frozen=True)
class Limits:
    idle: float
    max_memory: int | None = None
    min_idle: float = 0
    """Even over `max_memory`, a session that was active within this many seconds is in use."""
    surplus: bool = False


@dataclass(frozen=True)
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

    @property
    def head(self) -> Process:
        return self.processes[0]

    @property
    def pss(self) -> int:
        return total_pss(self.processes)

    def entries(self) -> Iterator[dict[str, Any]]:
        for process in self.processes:
            is_head = process == self.head
            yield {
                "pid": process.pid,
                "reason": self.reason if is_head else f"in the tree of pid {self.head.pid}: {self.reason}",
                "kind": self.kind if is_head else "child",
                "root": self.head.pid,
                "command": programs.shown(process.argv),
                "pss": process.pss,
            }


def judge(scan: ProcessScan, limits: Limits, now: float) -> list[ReapDecision]:
    """A decision for every tree of the scan. No process is in two of them."""
    activity_check, strays = ActivityCheck(scan, now), OrphanCheck(scan)
    decisions = [_judge_stray(stray, scan, strays) for stray in scan.strays]
    for hermes in scan.hermes:
        decision = _judge_hermes(hermes, scan, activity_check, limits)
        copies = [] if decision.reap else list(_judge_copies(hermes, scan, limits))
        apart = {process for copy in copies for process in copy.processes}
        decisions += [replace(decision, processes=tuple(p for p in decision.processes if p not in apart)), *copies]
    denied = "access is denied, so its home is unknown"
    decisions += [ReapDecision("unknown", (process,), False, denied) for process in scan.unreadable]
    return decisions if limits.max_memory is None else _fit(decisions, limits.max_memory, limits.min_idle)


def remaining_pss(decisions: list[ReapDecision]) -> int:
    return sum(decision.pss for decision in decisions if not decision.reap)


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
            *surplus, kept = sorted(same, key=lambda server: not streams.is_abandoned(server.head, 0))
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


def _judge_stray(stray: Branch, scan: ProcessScan, strays: OrphanCheck) -> ReapDecision:
    spared = service_role(stray.head, scan.table) or strays.reason_to_spare(stray) or _must_stay(stray, scan)
    if spared:
        return ReapDecision("stray", stray.processes, False, spared)
    return ReapDecision("orphan", stray.processes, True, "an MCP server whose Hermes is gone")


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
    excess = remaining_pss(decisions) - limit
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
