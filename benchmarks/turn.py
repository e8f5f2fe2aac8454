"""What the layer costs a turn, beside what Hermes's own reads cost."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import ScriptedModel, reads_unless_given
from hermes_planner.evals.rig.scratch import ScratchHermes

COLD_RUNS = 5
READ = ("SHADOW", "READ")


def make_workspace(folder: Path, files: int) -> None:
    """Twenty files a folder, three levels deep, with a .gitignore and three 2 KB documents to ask about."""
    for number in range(files - 4):
        parent = folder / f"area{number // 4000}" / f"part{number // 200}" / f"unit{number // 20}"
        if number % 20 == 0:
            parent.mkdir(parents=True)
        (parent / f"module{number}.py").write_text(f"value = {number}\n")
    (folder / ".gitignore").write_text("".join(f"*.tmp{number}\nbuild{number}/\n" for number in range(20)))
    for name in ("budget.md", "roadmap.md", "risks.md"):
        (folder / name).write_text(
            "The ceiling is 4,200 EUR.\n" + f"One more line of {name}, to give it some size.\n" * 40
        )


def probe(hermes: ScratchHermes, what: str, *flags: str) -> dict[str, Any]:
    """Run one measurement in a process of its own, which has loaded Hermes."""
    shutil.rmtree(hermes.data, ignore_errors=True)  # The probe's agent reads nothing, which would demote `read_file`.
    hermes.configure_planner("holdout = 0")
    command = [sys.executable, "-m", f"{__package__}.probe", what]
    checkout = {"PYTHONPATH": str(Path(__file__).parents[1])}
    output = subprocess.check_output(command, cwd=hermes.workspace, env=hermes.environment(*flags) | checkout)
    result: dict[str, Any] = json.loads(output.splitlines()[-1])
    return result


def _cold_one_shots(hermes: ScratchHermes) -> dict[str, Any]:
    shutil.rmtree(hermes.data, ignore_errors=True)
    for _ in range(COLD_RUNS):
        hermes.run("-z", "What is the ceiling in budget.md?", flags=READ)
    turns = hermes.receipts()[:COLD_RUNS]
    return {
        "runs": COLD_RUNS,
        "briefed": sum(turn["decision"] == "brief" and turn.get("model_calls") == 1 for turn in turns),
        "held_ms_median": statistics.median(turn["held_ms"] for turn in turns if "held_ms" in turn),
    }


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(reads_unless_given("budget.md", "4,200")) as model:
        small, large = (ScratchHermes(Path(folder, name), model.url) for name in ("small", "large"))
        make_workspace(small.workspace, 2_000)
        make_workspace(large.workspace, 200_000)
        os.sync()
        briefed, own = probe(small, "turns", *READ), probe(small, "own-reads")
        briefed_large = probe(large, "turns", *READ)
        return {
            "flags_off": probe(small, "start-up"),
            "shadow": probe(small, "turns", "SHADOW"),
            "briefed_2000_files": briefed,
            "briefed_200000_files": briefed_large,
            "hermes_own_three_reads": own,
            "briefed_over_own_reads": round(briefed["median_ms"] / own["median_ms"], 3),
            "large_over_small": round(briefed_large["median_ms"] / briefed["median_ms"], 2),
            "cold_one_shot": _cold_one_shots(small),
            "cold_one_shot_200000_files": _cold_one_shots(large),
        }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
