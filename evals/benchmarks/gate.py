"""How long `eval` takes, from the start of the process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

RUNS = 3


def measure() -> dict[str, Any]:
    seconds, before = [], os.times()
    with tempfile.TemporaryDirectory() as home:
        for _ in range(RUNS):
            started = time.monotonic()
            command = [sys.executable, "-m", "hermes_planner", "eval", "--json"]
            done = subprocess.run(command, env=os.environ | {"HERMES_HOME": home}, stdout=subprocess.PIPE)
            seconds.append(time.monotonic() - started)
            if done.returncode not in (0, 1):
                done.check_returncode()
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    timing = {"seconds": round(statistics.median(seconds), 2), "cpu_seconds": round(cpu / RUNS, 2)}
    return {**json.loads(done.stdout)["shipped"]["metrics"], **timing}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
