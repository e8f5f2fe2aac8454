"""A whole `hermes -z`, plain against briefed, with a scripted model that takes 2 s; then our commands' start-up."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import Body, Reply, ScriptedModel, reads_unless_given
from hermes_planner.evals.rig.scratch import ScratchHermes

from .timing import spread, timed

MODEL_S = 2
RUNS = 5
ARMS = {"plain": (), "briefed": ("SHADOW", "READ")}


def _slow_model(request: Body) -> Reply:
    time.sleep(MODEL_S)
    return reads_unless_given("budget.md", "4,200")(request)


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(_slow_model) as model:
        hermes = ScratchHermes(Path(folder), model.url)
        (hermes.workspace / "budget.md").write_text("The ceiling is 4,200 EUR.\n")
        ask = partial(hermes.run, "-z", "What is the ceiling in budget.md?")
        ask()
        runs: dict[str, list[tuple[int, int, float]]] = {arm: [] for arm in ARMS}
        for arm in [*ARMS] * RUNS:
            model.received.clear()
            seconds = timed(partial(ask, flags=ARMS[arm]))
            runs[arm].append((len(model.received), sum(map(len, model.received)) // 4, round(seconds, 2)))
        figures = ("model_calls", "input_tokens_estimated", "seconds")
        result: dict[str, Any] = {
            arm: dict(zip(figures, map(statistics.median, zip(*rows, strict=True)), strict=True))
            for arm, rows in runs.items()
        }
        hermes.configure_planner("deadline_ms = 800")  # `status` has more to do with a config to check.
        run = partial(subprocess.run, env=hermes.environment(), cwd=hermes.workspace, capture_output=True, check=True)
        for word in ("--help", "status", "reap"):
            result[word] = spread([timed(run, [sys.executable, "-m", "hermes_planner", word]) for _ in range(15)])
    return result


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
