"""Many turns over every read capability, with faults at random stages and in what each reads.

Usage: python -m benchmarks.soak [TURNS [SEED]]
"""

import json
import logging
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil

from hermes_planner.execution.host import Host
from hermes_planner.execution.layer import Layer
from hermes_planner.execution.plugins.hookspecs import EvidenceSource, hookimpl
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.execution.turn.boundary import Boundary
from hermes_planner.planner.graph import Plan, Strategy, Task

from .soak_world import FILE_FAULTS, SCENES, Scene, build, damaged

STAGES = ("host", "evidence", "planner", "policy", "briefing")
FAULTS = [
    *(f"{stage} {fault}" for stage in STAGES for fault in ("exception", "exit", "hang")),
    "planner cycle",
    "worker dead",
    "worker frozen",
    "config broken",
    "store unwritable",
    *FILE_FAULTS * 3,
]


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
        loop = Plan(tasks=(Task(id="a", capability="think", effect="think", needs=("a",)),))
        return [lambda request, evidence: self.strike("planner", loop if self.fault == "planner cycle" else Plan())]


@contextmanager
def _broken(fault: str, scratch: Path, scene: Scene) -> Iterator[None]:
    """For a fault that lies outside the process."""
    folder = data_folder(scratch / "home")
    struck = {
        "config broken": (folder / "config.toml", "file garbled"),
        "store unwritable": (folder / "receipts.db", "file a folder"),
    }
    struck |= dict.fromkeys(FILE_FAULTS, (scratch / scene.file, fault))
    for worker in _workers() if fault.startswith("worker") else ():
        with suppress(psutil.NoSuchProcess):
            worker.kill() if fault == "worker dead" else worker.suspend()
    with damaged(scratch, *struck[fault]) if fault in struck else nullcontext():
        yield


def _workers() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * any("worker:serve" in word for word in child.cmdline())
    return found


def measure(turns: int = 100_000, seed: int = 1, deadline_ms: int = 500, fault_rate: float = 0.02) -> dict[str, Any]:
    dice, saboteur = random.Random(seed), Saboteur()
    counts, briefed = Counter[str](), Counter[str]()
    is_expected, slowest, memory = bytearray(turns), 0.0, []
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), data_folder(Path(name, "home"))
        build(scratch, deadline_ms)
        with Layer(scratch / "home", flags=["SHADOW", "READ", "BRAIN"], plugins=[saboteur]) as layer:
            # Turns come far faster than in life, so the breaker's open minute is shortened to match.
            layer._pipeline.boundary = Boundary(clock=lambda: time.monotonic() * 1000)
            for number in range(turns):
                capability, scene = dice.choice(list(SCENES.items()))
                fault = dice.choice(FAULTS) if number and dice.random() < fault_rate else ""
                saboteur.fault, saboteur.turn_over = fault, threading.Event()
                names = {"session": f"session-{number}", "turn_id": str(number)}
                with _broken(fault, scratch, scene):
                    started = time.monotonic()
                    turn = layer.begin(scene.request, cwd=scratch / "work", history=(), host=saboteur.host, **names)
                    held_ms = (time.monotonic() - started) * 1000
                    turn.end()
                    saboteur.turn_over.set()
                    assert layer._pipeline.background.drain(60)
                slowest = max(slowest, held_ms)
                briefed[capability] += scene.answer in turn.briefing
                counts.update(faults=bool(fault), past_deadline=held_ms > deadline_ms)
                must_fall_back = fault.startswith(("host", "evidence", "planner", "config", "store"))
                must_fall_back |= capability == "read_file" and fault.startswith(("policy", "briefing"))
                counts.update(briefed_despite_fault=must_fall_back and bool(turn.briefing))
                is_expected[number] = fault != "store unwritable"
                if number in (turns // 10, turns - 1):
                    memory.append(round(psutil.Process().memory_info().rss / 1e6, 1))
        store = ReceiptStore(folder)
        recorded = Counter(receipt.turn for receipt in store.turns() if receipt.outcome == "completed")
        return {
            "turns": turns,
            **{name: int(count) for name, count in counts.items()},
            "briefed": briefed.total(),
            "briefed_by_capability": dict(sorted(briefed.items())),
            "slowest_ms": round(slowest),
            "without_one_receipt": sum(recorded[str(turn)] != 1 for turn in range(turns) if is_expected[turn]),
            "chain_problem": store.verify().problem,
            "resident_mb_at_a_tenth_and_at_the_end": memory,
        }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
