"""What the reads of logs, the machine, Hermes's state, skills and git cost a turn, beside Hermes's own tools."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.execution.hermes.guards import Guards
from hermes_planner.execution.installed.host import operator_host
from hermes_planner.execution.turn.boundary import Deadline
from hermes_planner.execution.turn.incoming import Incoming
from hermes_planner.execution.turn.pipeline import Pipeline
from hermes_planner.execution.turn.planned import PlannedTurn
from hermes_planner.planner.prefetch.skills import Skills, best_skill

from .harness import LoadedHermes
from .timing import timed
from .topics import furnish

RUNS = 21
SKILLS = 1_000
# Stands for the model's reply, during which the layer's own thread catches up.
PAUSE_S = 0.03
LINE = "2026-03-02 08:00:00,000 INFO web: served a page to someone, in a line of about the usual length\n"
# For each read: a request, what its briefing must hold, and the call that it saves.
READS = {
    "read_log": ("tail large.log", "served a page", "terminal", {"command": "tail -n 30 large.log"}),
    "errors_in_a_log": (
        "any errors in large.log?",
        "served a page",
        "terminal",
        {"command": "grep -i error large.log | tail"},
    ),
    "hermes_log": ("check the gateway log", "Connecting", "read_file", {"path": "~/.hermes-scratch/logs/gateway.log"}),
    "hermes_script": ("show backup.sh", "tar czf", "read_file", {"path": "~/.hermes-scratch/scripts/backup.sh"}),
    "list_jobs": ("what cron jobs do I have?", "morning digest", "cronjob", {"action": "list"}),
    "disk": ("how much disk is left?", "free of", "terminal", {"command": "df -h"}),
    "processes": ("what processes are running?", "PID", "terminal", {"command": "ps aux"}),
    "git_status": ("anything uncommitted?", "bot.py", "terminal", {"command": "git status"}),
    "git_diff": ("show the diff", "+pass", "terminal", {"command": "git diff HEAD"}),
    "skill_view": ("use the weekly-review skill", "Walk through", "skill_view", {"name": "weekly-review"}),
}


def made_up_skills(number: int) -> Skills:
    """Descriptions of twenty words, some of them common and most rare."""
    lots = random.Random(1)
    words = ["".join(lots.choices("bcdfghklmnprtvaeiou", k=7)) for _ in range(5_000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return tuple((f"{words[-n - 1]}-{n}", " ".join(lots.choices(words, weights, k=20))) for n in range(number))


def _median_ms(work: Callable[[], object], runs: int = RUNS) -> float:
    seconds = []
    for _ in range(runs):
        seconds.append(timed(work))
        time.sleep(PAUSE_S)
    return round(statistics.median(seconds) * 1000, 2)


def inside_hermes() -> dict[str, Any]:
    """`ms` is the confined read, its screening and the briefing; `turn_ms` adds the hooks, the plan and the receipt."""
    hermes, turns, home = LoadedHermes(), count(), Path(os.environ["HERMES_HOME"])
    hermes.register_plugin()
    pipeline = Pipeline(home)
    host = replace(operator_host(), guard=Guards(session_id="s", task_id="t", turn_id="t").objection)

    def plan(request: str) -> PlannedTurn:
        return pipeline.plan(Incoming(request, "."), host, pipeline.settings(), pipeline.authority())

    def read(planned: PlannedTurn, needed: str) -> None:
        assert needed in pipeline.read(planned, Deadline(5)).briefing.text

    def turn(request: str, needed: str) -> None:
        assert needed in hermes.fire_turn(f"turn-{next(turns)}", request), request

    def own(tool: str, arguments: dict[str, str]) -> None:
        # Hermes answers a second `read_file` of one task with a stub.
        task = f"task-{next(turns)}" if tool == "read_file" else ""
        assert not json.loads(hermes.call(tool, arguments, task)).get("error")

    def compared(request: str, needed: str, tool: str, arguments: dict[str, str]) -> dict[str, float]:
        first = round(timed(turn, request, needed) * 1000)
        ours, theirs = _median_ms(partial(read, plan(request), needed)), _median_ms(partial(own, tool, arguments), 7)
        whole = _median_ms(partial(turn, request, needed))
        return {
            "ms": ours,
            "hermes_ms": theirs,
            "ratio": round(ours / theirs, 2),
            "turn_ms": whole,
            "first_turn_ms": first,
        }

    results: dict[str, Any] = {"reads": {name: compared(*entry) for name, entry in READS.items()}}
    small, large = (_median_ms(partial(read, plan(f"tail {name}.log"), "served a page")) for name in ("small", "large"))
    results["end_of_1_gb_over_1_mb"] = round(large / small, 2)

    skills = made_up_skills(SKILLS)
    wanted, request = skills[7]
    among_few = _median_ms(partial(plan, request))
    for name, description in skills:
        (folder := home / "skills" / name).mkdir()
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n")
    results["among_1000_skills"] = {
        "first_plan_ms": round(timed(plan, request) * 1000),
        "ranking_ms": _median_ms(lambda: best_skill(request, skills, {})),
        "added_to_a_plan_ms": round(_median_ms(partial(plan, request)) - among_few, 2),
        **compared(*READS["skill_view"]),
    }
    assert [task.arguments for task in plan(request).plan.tasks if task.capability == "skill_view"] == [
        {"name": wanted}
    ]
    return results


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        hermes = ScratchHermes(Path(folder), model.url)
        hermes.configure_planner("holdout = 0\ndeadline_ms = 5000")
        furnish(hermes.home, hermes.workspace)
        git = partial(subprocess.run, cwd=hermes.workspace, check=True)
        git(["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-q", "--allow-empty", "-m", "A"])
        git(["git", "add", "bot.py"])
        megabyte = LINE * (2**20 // len(LINE))
        (hermes.workspace / "small.log").write_text(megabyte)
        with open(hermes.workspace / "large.log", "w") as large:
            large.writelines([megabyte] * 1024)
        os.sync()
        # -P, or the workspace's gateway.py would stand in for Hermes's package.
        command = [sys.executable, "-P", "-m", f"{__package__}.reads", "inside"]
        environment = hermes.environment("SHADOW", "READ") | {"PYTHONPATH": str(Path(__file__).parents[1])}
        result: dict[str, Any] = json.loads(
            subprocess.check_output(command, cwd=hermes.workspace, env=environment).splitlines()[-1]
        )
        return result


if __name__ == "__main__":
    print(json.dumps(inside_hermes() if sys.argv[1:] else measure()))
