"""Carries verdicts out: a receipt, a second look, TERM, a grace period, then KILL."""

import signal
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from . import signals
from .processes import Process
from .survey import Survey
from .verdicts import Limits, Verdict, judge

_SESSION_GRACE_S = 5
_SERVER_GRACE_S = 3


@dataclass
class Ending:
    verdict: Verdict
    """After the second look, which may spare the target after all."""
    receipt: str
    tree: list[Process] = field(default_factory=list)
    sent: dict[int, list[str]] = field(default_factory=dict)
    survivors: list[int] = field(default_factory=list)
    freed: int = 0


def end(home: Path, targets: list[Verdict], limits: Limits, asked: str, clock: Callable[[], float]) -> list[Ending]:
    store = ReceiptStore(data_folder(home))
    endings = [Ending(target, new_receipt_id()) for target in targets]
    for ending in endings:
        store.append(_opening(ending, asked))
    # Writing receipts can wait on a lock, and meanwhile someone may have come back to a session.
    second_look = {verdict.head.identity: verdict for verdict in judge(Survey(home), limits, clock())}
    for ending in endings:
        gone = replace(ending.verdict, reap=False, reason="it ended by itself")
        ending.verdict = second_look.get(gone.head.identity, gone)
        if ending.verdict.reap:
            ending.tree = list(ending.verdict.processes)
            ending.freed = ending.verdict.pss  # It can be measured only while the tree lives.
    _stop(home, [ending for ending in endings if ending.verdict.reap])
    for ending in endings:
        ending.survivors = [process.pid for process in ending.tree if process.is_alive()]
        store.append(_closing(ending))
    return endings


def _closing(ending: Ending) -> ReceiptEntry:
    if not ending.verdict.reap:
        return ReceiptEntry.closing(ending.receipt, outcome="spared", spared_because=ending.verdict.reason)
    return ReceiptEntry.closing(
        ending.receipt,
        outcome="survived" if ending.survivors else "ended",
        signalled=[{"pid": pid, "signals": names} for pid, names in ending.sent.items()],
        survivors=ending.survivors,
        pss=ending.freed,
    )


def _opening(ending: Ending, asked: str) -> ReceiptEntry:
    return ReceiptEntry.opening(
        ending.receipt,
        actor="reaper",
        capability="reap",
        asked=asked,
        rung=None,
        evidence=list(ending.verdict.entries()),
        decision="end",
        reason=ending.verdict.reason,
        dry_run=False,
        pid=ending.verdict.head.pid,
    )


def _stop(home: Path, endings: list[Ending]) -> None:
    # Hermes goes first, so that it saves its conversation and does not restart the servers ended under it.
    for ending in endings:
        _signal(ending, ending.verdict.stop_first, signal.SIGTERM)
    signals.wait((process for ending in endings for process in ending.verdict.stop_first), _SESSION_GRACE_S)
    for number in (signal.SIGTERM, signal.SIGKILL):
        _add_newcomers(home, endings)
        for ending in endings:
            # A second TERM would interrupt a shutdown that is under way.
            _signal(ending, [p for p in ending.tree if number == signal.SIGKILL or p.pid not in ending.sent], number)
        signals.wait((process for ending in endings for process in ending.tree), _SERVER_GRACE_S)


def _signal(ending: Ending, processes: Iterable[Process], number: signal.Signals) -> None:
    for process in processes:
        if process.uid == ending.verdict.head.uid and signals.send(process, number):
            ending.sent.setdefault(process.pid, []).append(number.name)
            if number == signal.SIGTERM:
                signals.send(process, signal.SIGCONT)  # After Ctrl-Z, TERM alone would stay pending.


def _add_newcomers(home: Path, endings: list[Ending]) -> None:
    """A wrapper may answer the end of its server by starting another."""
    if not any(process.is_alive() for ending in endings for process in ending.tree):
        return
    survey = Survey(home)
    known = {process.identity for ending in endings for process in ending.tree}
    for ending in endings:
        for process in ending.tree:
            for child in survey.table.children(process) if process.is_alive() else ():
                if child.identity not in known and not (survey.stands_alone(child) or survey.is_detached_helper(child)):
                    known.add(child.identity)
                    ending.tree.append(child)
