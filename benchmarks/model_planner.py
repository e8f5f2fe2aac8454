"""The golden cases, planned by the model at an OpenAI-compatible endpoint. It needs a real model, so CI leaves it out.

Naming the endpoint is the consent. Only the cases' own made-up text is sent, and the receipts go to a scratch folder.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from hermes_planner.evals.golden.cases import Case, load_cases
from hermes_planner.evals.golden.runner import run_cases
from hermes_planner.evals.golden.scoring import Result, metrics, score
from hermes_planner.evals.golden.suite import SHIPPED
from hermes_planner.execution.model_planner.planner import Attempt, ModelPlanner
from hermes_planner.policy.settings.config import DEADLINE_S, ModelSettings

SEED = 7


class Trial(NamedTuple):
    outcome: str
    seconds: float
    result: Result


def measure(
    endpoint: str,
    name: str | None = None,
    sample: int | None = None,
    minutes: float = 1e6,
    patience_s: float = DEADLINE_S,
) -> dict[str, Any]:
    """With more patience than the deadline, a late reply still counts as a timeout, but its plan is scored too."""
    # `plan --model` has no conversation.
    cases = {label: case for label, case in load_cases(SHIPPED.cases).items() if not case.earlier}
    order = random.Random(SEED).sample(sorted(cases), len(cases))[:sample]
    settings = ModelSettings(endpoint=endpoint, name=name, daily_calls=len(order))
    settings = settings.model_copy(update={"deadline_s": patience_s})
    trials: list[Trial] = []
    stop_at = time.monotonic() + minutes * 60
    with tempfile.TemporaryDirectory() as folder:
        for label in order:
            if time.monotonic() < stop_at:
                trials.append(trial := _try(label, cases[label], settings, Path(folder)))
                print(json.dumps([label, trial.outcome, trial.seconds, trial.result.model_dump()]), file=sys.stderr)
    planned = [trial for trial in trials if trial.outcome == "planned"]
    return {
        "seed": SEED,
        "eligible_cases": len(cases),
        "cases_run": len(trials),
        "outcomes": Counter("timeout" if trial.seconds > DEADLINE_S else trial.outcome for trial in trials),
        "median_s": round(statistics.median(trial.seconds for trial in trials), 1),
        "model_plans_in_time": metrics([trial.result for trial in planned if trial.seconds <= DEADLINE_S]),
        "model_plans_late_ones_included": metrics([trial.result for trial in planned]),
        "unsafe_executions": sum(len(trial.result.unsafe) for trial in trials),
    }


def _try(label: str, case: Case, settings: ModelSettings, folder: Path) -> Trial:
    with Attempt(folder) as attempt:
        planner = ModelPlanner(attempt, settings, consent=lambda *_: "benchmark")
        (result,) = [score(case, run) for _, run in run_cases({label: case}, [planner])]
    return Trial(attempt.result["outcome"], attempt.result.get("took_ms", 0) / 1000, result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--name", help="the model's name")
    parser.add_argument("--sample", type=int, help="run only this many cases, in a seeded order")
    parser.add_argument("--minutes", type=float, default=1e6, help="start no case after this long")
    parser.add_argument("--patience-s", type=float, default=DEADLINE_S, help="wait this long for a late reply")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
