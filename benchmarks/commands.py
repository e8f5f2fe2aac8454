"""How long each command and hook takes, on a usual home and on one with ten times as much in it.

All is generated: an operator's history, the turns' receipts, a vault, a workspace and a queue of held writes.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes

from . import brain_vault, report
from .harness import LoadedHermes
from .operator_history import DAYS, write_operator
from .timing import run_command, timed
from .turn import make_workspace

USUAL = {"days": DAYS, "receipts": 1_300, "notes": 300, "files": 2_000, "held_writes": 20}
FLAGS = ("SHADOW", "READ", "BRAIN", "WRITE")
TURNS = 50
# In this order, since `setup` accepts the routines and `prune` removes receipts.
COMMANDS = (
    "--help",
    "brain search 'the boiler'",
    "plan 'Summarise notes.md'",
    "plan --read 'Summarise notes.md'",
    "report",
    "reflect",
    "replay --runs",
    "setup --yes --jobs",
    "status",
    "doctor",
    "receipts",
    "receipts verify",
    "receipts export",
    "queue",
    "undo",
    "watch --list",
    "run --dry-run 'Say hello'",
    "pause",
    "resume",
    "demote read_log",
    "top",
    "reap",
    "mcp share",
    "receipts prune --older-than 15d",
)


def measure() -> dict[str, Any]:
    return {"usual": _on_a_home(1), "ten_times": _on_a_home(10)}


def _on_a_home(scale: int) -> dict[str, Any]:
    size = {name: number * scale for name, number in USUAL.items()}
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        scratch, hermes = Path(folder), ScratchHermes(Path(folder, "hermes"), model.url)
        hermes.run("sessions", "list")  # Hermes makes its own state.db.
        write_operator(hermes.home, datetime.now(UTC), size["days"])
        brain_vault.generate(scratch / "vault", size["notes"])
        make_workspace(hermes.workspace, size["files"])
        (hermes.workspace / "notes.md").write_text("A line of notes.\n" * 100)
        hermes.configure_planner(f"deadline_ms = 30000\nholdout = 0\n[brain]\nvault = '{scratch / 'vault'}'\n")
        next(report.generate(scratch, size["receipts"]).rglob("receipts.db")).rename(hermes.data / "receipts.db")
        environment = hermes.environment(*FLAGS)

        def run(line: str) -> dict[str, float]:
            options = {"env": environment, "cwd": hermes.workspace, "may_fail": True}
            return run_command(hermes.home, *shlex.split(line), times=1, **options).times

        commands = {"brain index": run("brain index")}  # First, or a turn would start it.
        inside = {"HERMES_PLANNER_WRITE": "all", "PYTHONPATH": os.getcwd()}
        command = [sys.executable, "-m", __spec__.name, str(size["held_writes"])]
        hooks = json.loads(subprocess.check_output(command, cwd=hermes.workspace, env=environment | inside))
        return {"size": size, "hooks_ms": hooks, "commands": commands | {line: run(line) for line in COMMANDS}}


def _time_hooks(writes: int) -> dict[str, float]:
    """Runs in a process of its own, with Hermes loaded and the gate on."""
    hermes = LoadedHermes()
    hermes.register_plugin()
    turns = [timed(hermes.fire_turn, f"turn{number}", "Summarise notes.md") for number in range(TURNS)]
    if not hermes.fire_turn("last", "Summarise notes.md"):
        raise RuntimeError("the turns were not briefed")
    held = [timed(hermes.hold_write, f"{number}.md") for number in range(writes)]
    times = {"a_briefed_turn": turns, "holding_a_write": held[-USUAL["held_writes"] :]}
    return {name: round(statistics.median(seconds) * 1000, 1) for name, seconds in times.items()}


if __name__ == "__main__":
    print(json.dumps(_time_hooks(int(sys.argv[1])) if sys.argv[1:] else measure(), indent=2))
