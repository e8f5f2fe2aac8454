"""Our end of the process that runs an approved call through Hermes's own tool."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...execution.hermes.gate import runner
from ...execution.launch import python_command
from ...execution.write.records import Action
from ...planner.errors import PlannerError
from ...policy.settings.flags import ORDER_VARIABLE


@contextmanager
def ready_to_run(home: Path, action: Action) -> Iterator[Callable[[dict[str, Any]], object | None]]:
    """Yields, once Hermes's tools are loaded, the function that runs the call. That gives None if its process dies."""
    environment = {name: value for name, value in os.environ.items() if name != ORDER_VARIABLE}
    # Hermes refuses a `workdir` with anything but plain ASCII in it, so a command starts in its folder instead.
    folder = str((action.preview.pinned or {})["workdir"]) if action.command else action.call.cwd
    place = {} if os.path.isdir(folder) or not action.command else {"workdir": folder}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            python_command(runner.__file__),
            cwd=folder if os.path.isdir(folder) else "/",
            env=environment | {"HERMES_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="ascii",
        ) as process,
    ):
        assert process.stdout
        if process.stdout.readline() != "ready\n":
            errors.seek(0)
            cause = errors.read().strip().rpartition("\n")[2][-300:]
            raise PlannerError(f"Hermes's tools did not load, so {action.id} is still waiting: {cause}")

        def run(given: dict[str, Any]) -> object | None:
            arguments = {name: value for name, value in given.items() if name != "workdir"} | place
            call = {"id": f"planner-{action.id}", "tool": action.call.tool, "arguments": arguments}
            call |= {"session": action.call.session, "as_held": action.call.arguments}
            answer, _ = process.communicate(json.dumps(call) + "\n")
            return json.loads(answer) if answer.endswith("\n") else None

        yield run
