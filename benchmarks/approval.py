"""What confinement adds to a command, what a large folder costs a workspace, and how many reads run unasked."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hermes_planner.execution.approvals.pipeline import GatedWrite
from hermes_planner.execution.write import workspace
from hermes_planner.execution.write.confinement.command import obstacle
from hermes_planner.execution.write.preview import AgentEnvironment
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.records import GatedCall
from hermes_planner.execution.write.running import ToolResult
from hermes_planner.execution.write.undo.journal import Journal

RUNS = 40
FILES = 150_000
# These would ask a service of this machine, which the kernel refuses. They are counted as held, and not tried.
_ASK_A_SERVICE = ("docker ", "systemctl ")


class _GatedShell:
    """The gate's whole work on a command, its receipts included, with bash in place of Hermes's tool."""

    def __init__(self, home: Path, folder: Path) -> None:
        self._home, self._folder = home, folder

    def plain(self, command: str) -> str:
        options: dict[str, Any] = {"cwd": self._folder, "stdin": subprocess.DEVNULL, "capture_output": True}
        return json.dumps({"exit_code": subprocess.run(["bash", "-c", command], **options).returncode})

    def gated(self, command: str) -> bool:
        """Whether it ran with nothing refused."""
        folder = str(self._folder)
        call = GatedCall(
            tool="terminal", arguments={"command": command}, cwd=folder, conversation=folder, origin_turn="1"
        )
        around = AgentEnvironment(
            backend="local",
            directory=folder,
            protected=(),
            locate=lambda path: os.path.join(folder, path),
            verdict=lambda command: None,
        )
        write = GatedWrite(WriteQueue(self._home), call, around)
        return "error" not in write.run(lambda run: ToolResult(self.plain(str(run.arguments["command"])))).fields

    def approve_workspace(self) -> None:
        self.gated("touch approved")
        queue = WriteQueue(self._home)
        workspace.approve(queue, queue.waiting()[-1], "the benchmark")

    def added_ms(self, run: Callable[[str], bool], command: str, runs: int = RUNS) -> dict[str, float]:
        if not run(command):
            raise RuntimeError(f"{command} was held")
        pairs = [(_cost(lambda: run(command)), _cost(lambda: self.plain(command))) for _ in range(runs)]
        return {key: round(statistics.median(a[key] - b[key] for a, b in pairs), 1) for key in ("wall", "cpu")}


def measure(files: int = FILES) -> dict[str, Any]:
    if cause := obstacle():
        raise RuntimeError(f"no command can be confined here: {cause}")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        small, large = (_GatedShell(root / "home", _project(root / str(count), count)) for count in (20, files))
        result: dict[str, Any] = {"everyday": _everyday(small)}
        result["read_added_ms"] = {command: small.added_ms(small.gated, command) for command in ("ls -l", "git status")}
        small.approve_workspace()
        result["approve_large_ms"] = _cost(large.approve_workspace)
        result["task_command_added_ms"] = {
            "small": small.added_ms(small.gated, "echo more >> made"),
            "large": large.added_ms(large.gated, "echo more >> made"),
        }
        journal = Journal(WriteQueue(root / "home"))

        def unconfined(name: str) -> None:
            journal.end(journal.changes(journal.begin_unconfined(name, str(root / str(files)))))

        result["unconfined_large_added_ms"] = {
            which: _cost(partial(unconfined, which)) for which in ("first", "second")
        }
    result["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return result


def _everyday(shell: _GatedShell) -> dict[str, Any]:
    lines = Path(__file__).with_name("everyday_reads.txt").read_text(encoding="utf-8").splitlines()
    commands = [line for line in lines if not line.startswith("#")]
    held = [command for command in commands if command.startswith(_ASK_A_SERVICE) or not shell.gated(command)]
    programs = {command.split()[0] for command in commands} - {"cd", "command", "for", "type", "ulimit"}
    absent = sorted(program for program in programs if "=" not in program and not shutil.which(program))
    return {"commands": len(commands), "held": held, "percent_held": len(held) / len(commands) * 100, "absent": absent}


def _project(folder: Path, files: int) -> Path:
    for number in range(files):
        (path := folder / "src" / str(number // 100) / f"{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 150)
    if files < 100:
        git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
    return folder


def _cost(work: Callable[[], object]) -> dict[str, float]:
    """In milliseconds. The CPU time is that of this process and of those that it started."""

    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall, used = time.perf_counter(), cpu()
    work()
    return {"wall": round((time.perf_counter() - wall) * 1000, 1), "cpu": round((cpu() - used) * 1000, 1)}


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
