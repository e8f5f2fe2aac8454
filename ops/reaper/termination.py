"""Carries decisions out: a receipt, a second look, TERM, a grace period, then KILL."""

import signal
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from . import signals
from .decisions import Limits, ReapDecision, judge
from .processes import Process
from .scan import ProcessScan

_SESSION_GRACE_S = 5
_SERVER_GRACE_S = 3


@dataclass
class Termination:
    decision: ReapDecision
    """After the second look, which may spare the target after all."""
    receipt: str
    tree: list[Process] = field(default_factory=list)
    sent: dict[int, list[str]] = field(default_factory=dict)
    survivors: list[int] = field(default_factory=list)
    freed: int = 0


def end(
    home: Path, targets: list[ReapDecision], limits: Limits, asked: str, clock: Callable[[], float]
) -> list[Termination]:
    store = ReceiptStore(data_folder(home))
    terminations = [Termination(target, new_receipt_id()) for target in targets]
    for termination in terminations:
        store.append(_opening(termination, asked))
    # Writing receipts can wait on a lock, and meanwhile someone may have come back to a session.
    second_look = {decision.head.identity: decision for decision in judge(ProcessScan(home), limits, clock())}
    for termination in terminations:
        gone = replace(termination.decision, reap=False, reason="it ended by itself")
        termination.decision = second_look.get(gone.head.identity, gone)
        if termination.decision.reap:
            termination.tree = list(termination.decision.processes)
            termination.freed = termination.decision.pss  # It can be measured only while the tree lives.
    _stop(home, [termination for termination in terminations if termination.decision.reap])
    for termination in terminations:
        termination.survivors = [process.pid for process in termination.tree if process.is_alive()]
        store.append(_closing(termination))
    return terminations


def _closing(termination: Termination) -> ReceiptEntry:
    if not termination.decision.reap:
        return ReceiptEntry.closing(termination.receipt, outcome="spared", spared_because=termination.decision.reason)
    return ReceiptEntry.closing(
        termination.receipt,
        outcome="survived" if termination.survivors else "ended",
        signalled=[{"pid": pid, "signals": names} for pid, names in termination.sent.items()],
        survivors=termination.survivors,
        pss=termination.freed,
    )


def _opening(termination: Termination, asked: str) -> ReceiptEntry:
    return ReceiptEntry.opening(
        termination.receipt,
        actor="reaper",
        capability="reap",
        asked=asked,
        rung=None,
        evidence=list(termination.decision.entries()),
        decision="end",
        reason=termination.decision.reason,
        dry_run=False,
        pid=termination.decision.head.pid,
    )


def _stop(home: Path, terminations: list[Termination]) -> None:
    # Hermes goes first, so that it saves its conversation and does not restart the servers ended under it.
    for termination in terminations:
        _signal(termination, termination.decision.stop_first, signal.SIGTERM)
    signals.wait(
        (process for termination in terminations for process in termination.decision.stop_first), _SESSION_GRACE_S
    )
    for number in (signal.SIGTERM, signal.SIGKILL):
        _add_newcomers(home, terminations)
        for termination in terminations:
            # A second TERM would interrupt a shutdown that is under way.
            _signal(
                termination,
                [p for p in termination.tree if number == signal.SIGKILL or p.pid not in termination.sent],
                number,
            )
        signals.wait((process for termination in terminations for process in termination.tree), _SERVER_GRACE_S)


def _signal(termination: Termination, processes: Iterable[Process], number: signal.Signals) -> None:
    for process in processes:
        if process.uid == termination.decision.head.uid and signals.send(process, number):
            termination.sent.setdefault(process.pid, []).append(number.name)
            if number == signal.SIGTERM:
                signals.send(process, signal.SIGCONT)  # After Ctrl-Z, TERM alone would stay pending.


def _add_newcomers(home: Path, terminations: list[Termination]) -> None:
    """A wrapper may answer the end of its server by starting another."""
    if not any(process.is_alive() for termination in terminations for process in termination.tree):
        return
    scan = ProcessScan(home)
    known = {process.identity for termination in terminations for process in termination.tree}
    for termination in terminations:
        for process in termination.tree:
            for child in scan.table.children(process) if process.is_alive() else ():
                if child.identity not in known and not (scan.stands_alone(child) or scan.is_detached_helper(child)):
                    known.add(child.identity)
                    termination.tree.append(child)
