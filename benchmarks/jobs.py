"""Routines on generated jobs: the alerts that they miss, the cost that they save, and the time that they take.

The decisions are the product's, through `replay --runs`. The tools' results and the model are generated.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from hermes_planner.evals.routines.replay import UNKNOWN_RESULT, ReplayedRun, replay_runs
from hermes_planner.evals.spend.ledger import CACHE_LIFE_S, CACHED_SHARE, CHARS_PER_TOKEN
from hermes_planner.execution.hermes.routine_hooks import RoutineHooks

from .jobs_world import INDEX, REAL_SHAPES, SILENT, SYSTEM, TRAPS, Job, Past, write_history
from .timing import run_command, spread

SEED = 2_027
# As many as the costliest real jobs had, relative to each other.
RUNS = {"sync": 14_000, "monitor": 9_000, "board": 13_000, "health": 4_000, "backup": 365, "sensor": 365}
RUNS_OF_A_TRAP = 8_500
ALL_SCHEMA_CHARS, FEW_SCHEMA_CHARS = 37_700, 12_200
_LIST_THE_BOARD = {"name": "terminal", "arguments": '{"command": "hermes kanban list"}'}


def cost(past: Past, is_warm: bool, run: ReplayedRun | None = None) -> float:
    """Input tokens at cached prices."""
    prefix = len(SYSTEM) + ALL_SCHEMA_CHARS
    if run and run.tools is not None:
        prefix -= ALL_SCHEMA_CHARS - FEW_SCHEMA_CHARS + len(INDEX) * ("skill_view" not in run.tools)
    results, saved = [len(json.dumps(result)) for _, _, result in past.calls], run.calls_saved if run else 0
    total = prefix * (CACHED_SHARE if is_warm else 1) + sum(results)
    later = sum(CACHED_SHARE * (prefix + sum(results[:made])) for made in range(saved, len(results)))
    return (total + later) / CHARS_PER_TOKEN


def replayed(job: Job, count: int, seed: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        written = write_history(Path(folder), ((job, *run) for run in job.runs(count, seed)))
        idle_runs = count
        for run in replay_runs(Path(folder), Path(folder, "state.db")):
            past, idle_runs = written[run.session], idle_runs + 1
            is_lost = run.answer is not None and past.alert not in run.answer
            totals.update(
                runs=1,
                alerts=bool(past.alert),
                missed=is_lost or (run.answer == SILENT != past.answer),
                wrong_steps=run.reason == UNKNOWN_RESULT,
                calls=len(past.calls) + 1,
                cost=round(cost(past, job.minutes * 60 < CACHE_LIFE_S)),
            )
            if run.answer is None:
                is_warm, idle_runs = idle_runs * job.minutes * 60 < CACHE_LIFE_S, 0
                totals.update(
                    calls_left=len(past.calls) + 1 - run.calls_saved, cost_left=round(cost(past, is_warm, run))
                )
    return totals


def savings(totals: Counter[str]) -> dict[str, float]:
    return {f"{name}_saved": round(1 - totals[f"{name}_left"] / totals[name], 3) for name in ("cost", "calls")}


def added_to_a_step(home: Path) -> dict[str, Any]:
    """The hooks' whole time in a run of one step that may write and an answer, with the store and the receipt."""
    job, now = replace(REAL_SHAPES[2], minutes=1), datetime.now(UTC)
    write_history(home, ((job, *run) for run in job.runs(5_000, SEED, now - timedelta(minutes=5_001))))
    run_command(home, "reflect", "--accept", "all")
    hooks, walls = RoutineHooks(is_gated=False), []
    for number in range(100):
        (session,) = write_history(home, [(job, now - timedelta(seconds=100 - number), Past([], None))])
        messages: list[dict[str, Any]] = [{"role": "user", "content": job.prompt}]
        request = {"messages": messages, "tools": [{"function": {"name": "terminal"}}]}
        ids = {"api_mode": "chat_completions", "turn_id": session, "session_id": session}
        started = time.perf_counter()
        step = hooks.llm_execution(request, lambda _: None, **ids)
        id = step.choices[0].message.tool_calls[0].id if step else "made-by-the-model"
        messages.append({"role": "assistant", "tool_calls": [{"id": id, "function": _LIST_THE_BOARD}]})
        messages.append({"role": "tool", "tool_call_id": id, "content": '{"output": "(no tasks)"}'})
        is_answered = hooks.llm_execution(request, lambda _: None, **ids)
        hooks.transform_llm_output(SILENT, session)
        walls += [time.perf_counter() - started] * bool(is_answered)
    return {"runs": len(walls), **spread(walls)}


def reflecting(home: Path, sessions: int, jobs: int) -> dict[str, Any]:
    shapes = [job for job in (*REAL_SHAPES, *TRAPS) if job.minutes < 60]
    many = [replace(shapes[number % len(shapes)], id=f"job{number}") for number in range(jobs)]
    write_history(home, ((job, *run) for job in many for run in job.runs(sessions // jobs, SEED)))
    done = run_command(home, "reflect")
    others = {name: run_command(home, *name.split()).times for name in ("report", "setup --yes", "status")}
    return {**done.times, "peak_mb": done.peak_mb, "lines": len(done.output.splitlines()), **others}


def measure(scale: float = 1, seed: int = SEED) -> dict[str, Any]:
    counts = {
        job.id: replayed(job, int(RUNS.get(job.id, RUNS_OF_A_TRAP) * scale), seed) for job in (*REAL_SHAPES, *TRAPS)
    }
    every, real = sum(counts.values(), Counter[str]()), sum((counts[job.id] for job in REAL_SHAPES), Counter[str]())
    figures: dict[str, Any] = {name: every[name] for name in ("runs", "alerts", "missed", "wrong_steps")}
    figures |= savings(real) | {"by_job": {name: savings(totals) for name, totals in counts.items()}}
    os.environ.update({f"HERMES_PLANNER_{flag}": "1" for flag in ("SHADOW", "READ", "WRITE")})
    for name, measured in (
        ("added_to_a_step", added_to_a_step),
        ("reflect_200_jobs", lambda home: reflecting(home, int(50_000 * scale), 200)),
        ("reflect_5_jobs", lambda home: reflecting(home, int(50_000 * scale), 5)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HERMES_HOME"] = folder
            figures[name] = measured(Path(folder))
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(float(sys.argv[1]) if sys.argv[1:] else 1), indent=2))
