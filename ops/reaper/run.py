"""One run of the reaper. With `--apply`: a receipt, a second look, TERM, a grace period, then KILL."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively
from .decisions import Limits, ReapDecision, judge
from .health import LastRun
from .processes import Process, total_pss
from .scan import ProcessScan

_SESSION_GRACE_S = 5
_SERVER_GRACE_S = 3


class ReapRun(NamedTuple):
    decisions: list[ReapDecision]
    limits: Limits
    applied: bool = False

    @property
    def targets(self) -> list[ReapDecision]:
        return [decision for decision in self.decisions if decision.reap]

    @property
    def spared(self) -> list[ReapDecision]:
        return [decision for decision in self.decisions if not decision.reap]

    @property
    def survivors(self) -> list[int]:
        return [pid for decision in self.decisions for pid in decision.survivors]

    @property
    def over_limit(self) -> int:
        """Bytes by which what is spared exceeds `--max-memory`."""
        return max(sum(each.pss for each in self.spared) - self.limits.max_memory, 0) if self.limits.max_memory else 0

    def as_json(self) -> dict[str, Any]:
        targets, spared = ([entry for each in part for entry in each.entries()] for part in (self.targets, self.spared))
        report = {"schema": 1, "dry_run": not self.applied, "targets": targets, "spared": spared}
        return report | {"over_limit": self.over_limit} if self.limits.max_memory else report


def dry_run(home: Path, limits: Limits, clock: Callable[[], float] = time.time) -> ReapRun:
    return ReapRun(judge(ProcessScan(home), limits, clock()), limits)


def apply(home: Path, limits: Limits, asked: str, clock: Callable[[], float] = time.time) -> ReapRun:
    with exclusively(data_folder(home) / "reap.lock", "another `reap` is at work on this home; try again later"):
        try:
            run = dry_run(home, limits, clock)._replace(applied=True)
            if run.targets:
                ended = _end(home, run.targets, asked, lambda: dry_run(home, limits, clock).decisions)
                run = run._replace(decisions=[*ended, *run.spared])
        except Exception as error:
            with suppress(OSError):  # The first error is the one to report.
                LastRun(time.time(), error=str(error)).save(home)
            raise
        gone = [process for target in run.targets for process in target.processes if process.pid not in run.survivors]
        LastRun(time.time(), len(gone), total_pss(gone), run.survivors, run.over_limit).save(home)
    return run


def _end(
    home: Path, targets: list[ReapDecision], asked: str, look_again: Callable[[], list[ReapDecision]]
) -> list[ReapDecision]:
    """Ends the targets that a second look confirms, and gives the last decision on each."""
    from ...execution.receipts.entry import ReceiptEntry  # Receipts need pydantic, and most runs find nothing.
    from ...execution.receipts.store import ReceiptStore

    store, receipts = ReceiptStore(data_folder(home)), []
    for target in targets:
        facts: dict[str, Any] = {"reason": target.reason, "evidence": list(target.entries()), "pid": target.head.pid}
        entry = ReceiptEntry.opening(actor="reaper", capability="reap", asked=asked, decision="end", **facts)
        store.append(entry)
        receipts.append(entry.receipt)
    # Writing receipts can wait on a lock, and meanwhile someone may have come back to a session.
    now = {decision.head.identity: decision for decision in look_again()}
    gone = [replace(target, reap=False, reason="it ended by itself") for target in targets]
    decisions = [now.get(each.head.identity, each) for each in gone]
    freed = [decision.pss for decision in decisions]  # It can be measured only while a tree lives.
    trees = {decision.head: list(decision.processes) for decision in decisions if decision.reap}
    sent = _stop(home, [process for each in decisions if each.reap for process in each.stop_first], trees)
    for decision, receipt, pss in zip(decisions, receipts, freed, strict=True):
        if not decision.reap:
            store.append(ReceiptEntry.closing(receipt, outcome="spared", spared_because=decision.reason))
            continue
        tree = trees[decision.head]
        decision.receipt, decision.survivors = receipt, [process.pid for process in tree if process.is_alive()]
        signalled = [{"pid": process.pid, "signals": sent[process]} for process in tree if process in sent]
        facts = {"signalled": signalled, "survivors": decision.survivors, "pss": pss}
        store.append(ReceiptEntry.closing(receipt, outcome="survived" if decision.survivors else "ended", **facts))
    return decisions


def _stop(home: Path, first: list[Process], trees: dict[Process, list[Process]]) -> dict[Process, list[str]]:
    """Signals each tree's processes, and gives the signals that each one got."""
    sent: dict[Process, list[str]] = {}

    def send(processes: list[Process], number: signal.Signals, grace_s: float) -> None:
        owners = {process: head.uid for head, tree in trees.items() for process in tree}
        for process in processes:
            # A second TERM would interrupt a shutdown that is under way.
            is_due = number == signal.SIGKILL or process not in sent
            if is_due and process.uid == owners[process] and process.send(number):
                sent.setdefault(process, []).append(number.name)
                if number == signal.SIGTERM:
                    process.send(signal.SIGCONT)  # After Ctrl-Z, TERM alone would stay pending.
        give_up = time.monotonic() + grace_s
        for process in processes:
            while process.is_alive() and time.monotonic() < give_up:
                time.sleep(0.05)

    # Hermes goes first, so that it saves its conversation and does not restart the servers ended under it.
    send(first, signal.SIGTERM, _SESSION_GRACE_S)
    for number in (signal.SIGTERM, signal.SIGKILL):
        _add_newcomers(home, list(trees.values()))
        send([process for tree in trees.values() for process in tree], number, _SERVER_GRACE_S)
    return sent


def _add_newcomers(home: Path, trees: list[list[Process]]) -> None:
    """Adds what was started meanwhile, since a wrapper may answer the end of its server by starting another."""
    if not any(process.is_alive() for tree in trees for process in tree):
        return
    scan, known = ProcessScan(home), {process.identity for tree in trees for process in tree}
    for tree in trees:
        for process in tree:
            for child in scan.table.children(process) if process.is_alive() else ():
                if child.identity not in known and not (scan.stands_alone(child) or scan.is_detached_helper(child)):
                    known.add(child.identity)
                    tree.append(child)
