"""How long the real `reap` and `top` take, start-up included, on a machine with 2,000 more processes."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .timing import run_command

PROCESSES = 2000
ORPHANS = 40
RUNS = 7


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        (Path(home) / "logs").mkdir()
        (Path(home) / "config.yaml").write_text("mcp_servers: {waiting: {command: sleep, args: ['600']}}")
        log = stack.enter_context((Path(home) / "logs" / "mcp-stderr.log").open("a"))
        # All belong to the home's owner, so none can be passed over unread.
        for _ in range(PROCESSES - ORPHANS):
            _start(stack, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        for _ in range(ORPHANS):
            orphan = _start(stack, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
            assert orphan.stdin
            orphan.stdin.close()
        reap, top = (run_command(home, command, "--json", times=RUNS) for command in ("reap", "top"))
        return {
            "processes": sum(name.isdigit() for name in os.listdir("/proc")),
            "orphans_missed": ORPHANS - len(json.loads(reap.output)["targets"]),
            "reap": reap.times,
            "top": top.times,
        }


def _start(stack: ExitStack, **streams: Any) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(["sleep", "600"], **streams))
    stack.callback(process.kill)
    return process


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
