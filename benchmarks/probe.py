"""One measurement inside a process that has loaded Hermes. `turn` starts it in a scratch home."""

import gc
import json
import sys
import threading
import time
from typing import Any

import psutil

from .harness import LoadedHermes
from .timing import spread, timed

FILES = ("budget.md", "roadmap.md", "risks.md")
REQUEST = "Compare budget.md, roadmap.md and risks.md"
TURNS = 300
# Stands for the model's reply, during which the layer's own thread catches up.
PAUSE_S = 0.03


def resident_mb(process: psutil.Process) -> float:
    gc.collect()
    return round(process.memory_info().rss / 1e6, 1)


def turns() -> dict[str, Any]:
    """The time of all our hooks on the turn's thread, through Hermes's own dispatcher."""
    hermes, me = LoadedHermes(), psutil.Process()
    before = resident_mb(me)
    hermes.register_plugin()
    time.sleep(2)
    hermes.fire_turn("first", REQUEST)
    while any(thread.name == "planner-index" for thread in threading.enumerate()):
        time.sleep(0.1)
    seconds, briefed = [], 0
    for number in range(TURNS):
        started = time.perf_counter()
        briefing = hermes.fire_turn(f"turn-{number}", REQUEST)
        seconds.append(time.perf_counter() - started)
        briefed += all(f"One more line of {name}" in briefing for name in FILES)
        time.sleep(PAUSE_S)
    workers = [resident_mb(child) for child in me.children(recursive=True)]
    workers_pss = sum(child.memory_full_info().pss for child in me.children(recursive=True)) / 1e6
    added = round(resident_mb(me) - before, 1)
    memory = {"added_mb": added, "workers_mb": workers, "with_workers_mb": round(added + workers_pss, 1)}
    return {**spread(seconds), "turns": TURNS, "briefed": briefed, **memory}


def own_reads() -> dict[str, Any]:
    hermes = LoadedHermes()

    def read_all(task: str) -> None:
        for name in FILES:
            assert "4,200" in hermes.read_file(name, task)

    read_all("first")
    return spread([timed(read_all, f"task-{number}") for number in range(30)])


def start_up() -> dict[str, Any]:
    """The plugin is imported afresh, since this very module has loaded part of it."""
    hermes = LoadedHermes()
    for name in [name for name in sys.modules if name.startswith("hermes_planner")]:
        del sys.modules[name]
    before = set(sys.modules)
    seconds = timed(hermes.register_plugin)
    return {"ms": round(seconds * 1000, 2), "imported": sorted(set(sys.modules) - before)}


if __name__ == "__main__":
    print(json.dumps({"turns": turns, "own-reads": own_reads, "start-up": start_up}[sys.argv[1]]()))
