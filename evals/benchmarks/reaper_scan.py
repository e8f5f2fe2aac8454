"""How long the real `reap` and `top` take, start-up included, on a machine with 2,000 more processes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

PROCESSES = 2000
ORPHANS = 40
RUNS = 7
TARGET_S = 1.0


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        (Path(home) / "logs").mkdir()
        log = stack.enter_context((Path(home) / "logs" / "mcp-stderr.log").open("a"))
        # All belong to the home's owner, so none can be passed over unread.
        for _ in range(PROCESSES - ORPHANS):
            _start(stack, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        for _ in range(ORPHANS):
            orphan = _start(stack, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
            assert orphan.stdin
            orphan.stdin.close()
        reap, report = _time("reap", home)
        top, _ = _time("top", home)
        return {
            "processes": sum(name.isdigit() for name in os.listdir("/proc")),
            "orphans_found": len(report["targets"]),
            "reap_s": reap,
            "top_s": top,
            "target_s": TARGET_S,
            "met": reap["median"] < TARGET_S and len(report["targets"]) == ORPHANS,
        }


def _start(stack: ExitStack, **streams: Any) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(["sleep", "600"], **streams))
    stack.callback(process.kill)
    return process


def _time(command: str, home: str) -> tuple[dict[str, float], Any]:
    argv = [sys.executable, "-m", "hermes_planner", command, "--json"]
    seconds = []
    for _ in range(RUNS):
        began = time.perf_counter()
        result = subprocess.run(argv, env={**os.environ, "HERMES_HOME": home}, capture_output=True, check=True)
        seconds.append(time.perf_counter() - began)
    return {"median": round(statistics.median(seconds), 3), "worst": round(max(seconds), 3)}, json.loads(result.stdout)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
