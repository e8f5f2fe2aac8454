"""Many turns, with faults at random stages. Usage: python -m benchmarks.soak [TURNS [SEED]]"""

import json
import logging
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from hermes_planner.execution.host import Host
from hermes_planner.execution.layer import Layer
from hermes_planner.execution.plugins.hookspecs import EvidenceSource, hookimpl
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder, make_private
from hermes_planner.execution.turn.boundary import Boundary
from hermes_planner.planner.graph import Plan, Strategy, Task

FAULT_RATE = 0.1
STAGES = ("host", "evidence", "planner", "policy", "briefing")
FAULTS = [
    *(f"{stage} {fault}" for stage in STAGES for fault in ("exception", "exit", "hang")),
    "planner cycle",
    "worker dead",
    "worker frozen",
    "config broken",
    "store unwritable",
]
TEXT = "The ceiling is 4,200 EUR."


class Saboteur:
    def __init__(self) -> None:
        self.fault = ""
        self.turn_over = threading.Event()

    def strike(self, stage: str, result: Any = None) -> Any:
        if self.fault == f"{stage} exception":
            raise RuntimeError("injected")
        if self.fault == f"{stage} exit":
            raise SystemExit(3)
        if self.fault == f"{stage} hang":
            self.turn_over.wait()
        return result

    def host(self) -> Host:
        self.strike("host")
        return Host(refusal=lambda path: self.strike("policy"), redact=lambda text: self.strike("briefing", text))

    @hookimpl
    def evidence_sources(self) -> list[EvidenceSource]:
        return [lambda situation, evidence: self.strike("evidence", evidence)]

    @hookimpl
    def strategies(self) -> list[Strategy]:
        cycle = Plan(tasks=(Task(id="a", capability="think", effect="think", needs=("a",)),))
        return [lambda request, evidence: self.strike("planner", cycle if self.fault == "planner cycle" else Plan())]


def _break_the_world(fault: str, folder: Path) -> Callable[[], object]:
    """Apply a fault that lies outside the process, and return what undoes it."""
    config, store = folder / "config.toml", folder / "receipts.db"
    if fault == "config broken":
        sound = config.read_text()
        config.write_text("= =")
        return lambda: config.write_text(sound)
    if fault == "store unwritable" and store.exists():
        kept = store.rename(folder / "kept")
        store.symlink_to(folder)
        return lambda: kept.replace(store)
    for worker in _workers() if fault.startswith("worker") else ():
        with suppress(psutil.NoSuchProcess):
            worker.kill() if fault == "worker dead" else worker.suspend()
    return lambda: None


def _workers() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] * any(word.endswith("boot.py") for word in child.cmdline())
    return found


def measure(turns: int = 10_000, seed: int = 1, deadline_ms: int = 500) -> dict[str, Any]:
    dice, saboteur = random.Random(seed), Saboteur()
    counts: Counter[str] = Counter()
    expected, slowest, memory = set(), 0.0, []
    with tempfile.TemporaryDirectory() as scratch:
        folder, workspace = make_private(data_folder(Path(scratch, "home"))), make_private(Path(scratch, "work"))
        (folder / "config.toml").write_text(f"deadline_ms = {deadline_ms}")
        (workspace / "budget.md").write_text(TEXT)
        with Layer(Path(scratch, "home"), flags=["SHADOW", "READ"], plugins=[saboteur]) as layer:
            # Turns come far faster than in life, so the breaker's minute of rest is shortened to match.
            layer._pipeline.boundary = Boundary(clock=lambda: time.monotonic() * 1000)
            for number in range(turns):
                fault = dice.choice(FAULTS) if number and dice.random() < FAULT_RATE else ""
                mend = _break_the_world(fault, folder)
                saboteur.fault, saboteur.turn_over = fault, threading.Event()
                started = time.monotonic()
                names = {"session": f"session-{number}", "turn_id": str(number)}
                turn = layer.begin("What is in budget.md?", cwd=workspace, history=(), host=saboteur.host, **names)
                held_ms = (time.monotonic() - started) * 1000
                turn.end()
                saboteur.turn_over.set()
                assert layer._pipeline.background.drain(60)
                mend()
                slowest = max(slowest, held_ms)
                counts.update(faults=bool(fault), briefed=TEXT in turn.briefing, past_deadline=held_ms > deadline_ms)
                counts.update(briefed_despite_fault=bool(turn.briefing and fault and not fault.startswith("worker")))
                expected |= {str(number)} if fault != "store unwritable" else set()
                if number in (turns // 10, turns - 1):
                    memory.append(round(psutil.Process().memory_info().rss / 1e6, 1))
        store = ReceiptStore(folder)
        recorded = Counter(receipt.turn for receipt in store.turns() if receipt.outcome == "completed")
        return {
            "turns": turns,
            **{name: int(count) for name, count in counts.items()},
            "slowest_ms": round(slowest),
            "without_one_receipt": sum(recorded[turn] != 1 for turn in expected),
            "chain_problem": store.verify().problem,
            "resident_mb_at_a_tenth_and_at_the_end": memory,
        }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
