"""What the write gate adds to a call, through the real Hermes's own hook and middleware dispatch."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes

READS = 5_000
WRITES = 100

# The tool itself is left out, since its 50 ms would drown the figure. A parallel batch is the dearer path: it sends
# a call through the middleware twice.
_INSIDE_HERMES = """
import json, statistics, sys, time
import model_tools
from hermes_cli.middleware import run_tool_execution_middleware as through
from hermes_cli.plugins import resolve_pre_tool_block

IDS = {"task_id": "task", "session_id": "session", "turn_id": "turn", "tool_call_id": "call"}

def time_calls(tool, arguments, count):
    times, ran, cpu = [], [], time.thread_time()
    for number in range(count):
        args, started = arguments(number), time.perf_counter()
        if resolve_pre_tool_block(tool, args, **IDS) is None:
            through(tool, args, lambda args: through(tool, args, ran.append, **IDS), **IDS)
        times.append((time.perf_counter() - started) * 1000)
    mean_cpu = (time.thread_time() - cpu) * 1000 / count
    return {"median": statistics.median(times), "mean_cpu": mean_cpu, "ran": len(ran)}

reads, writes = map(int, sys.argv[1:])
print(json.dumps({
    "read_file": time_calls("read_file", lambda n: {"path": "notes.md"}, reads),
    "skill_view": time_calls("skill_view", lambda n: {"name": "notes"}, reads),
    "write_file": time_calls("write_file", lambda n: {"path": f"{n}.md", "content": "A line.\\n" * 100}, writes),
}))
"""


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        hermes = ScratchHermes(Path(folder), model.url)
        without, gated = (_time_calls(hermes, write) for write in ("0", "all"))
    ran = [[calls["ran"] for calls in run.values()] for run in (without, gated)]
    if ran != [[READS, READS, WRITES], [READS, READS, 0]]:
        raise RuntimeError(f"the gate must let every read run and hold every write, but these ran: {ran}")

    def added_ms(tool: str) -> dict[str, float]:
        return {name: round(gated[tool][name] - without[tool][name], 4) for name in ("median", "mean_cpu")}

    return {
        "reads": READS,
        "writes": WRITES,
        "read_added_ms": added_ms("read_file"),
        "skill_view_added_ms": added_ms("skill_view"),
        "holding_a_write_ms": added_ms("write_file"),
    }


def _time_calls(hermes: ScratchHermes, write: str) -> dict[str, dict[str, float]]:
    result = subprocess.run(
        [sys.executable, "-c", _INSIDE_HERMES, str(READS), str(WRITES)],
        cwd=hermes.workspace,
        env=hermes.environment("SHADOW", "READ") | {"HERMES_PLANNER_WRITE": write},
        stdout=subprocess.PIPE,
        check=True,
    )
    return dict(json.loads(result.stdout.splitlines()[-1]))


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
