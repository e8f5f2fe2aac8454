"""Runs an approved call through Hermes's own tool, in a process of its own, and prepares the tools for an edit.

That process is this file as a script. It prints a line once the tools are loaded, reads the call as a line of JSON,
and prints the result as one.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from ....planner.calls import Arguments, Call
from ....planner.errors import PlannerError
from ....policy.settings.flags import ORDER_VARIABLE
from ... import processes
from ...installed import internals
from ...launch import python_command
from ...write.records import Action

_NO_READ_NEEDED = "HERMES_DISABLE_FILE_STATE_GUARD"
# With any of these Hermes would look for someone to ask. The person has already seen its verdict in the preview.
_ASKING = ("HERMES_INTERACTIVE", "HERMES_GATEWAY_SESSION", "HERMES_EXEC_ASK", "HERMES_CRON_SESSION")


@contextmanager
def ready_to_run(home: Path, action: Action) -> Iterator[Callable[[Arguments], object]]:
    """Yields, once Hermes's tools are loaded, the function that runs the call. That gives None if its process dies."""
    # Hermes refuses a `workdir` with anything but plain ASCII in it, so a command starts in its folder instead.
    folder = str((action.preview.pinned or {})["workdir"]) if action.command else action.call.cwd
    place = {} if os.path.isdir(folder) or not action.command else {"workdir": folder}
    environment = {name: value for name, value in processes.environment_for(home).items() if name != ORDER_VARIABLE}
    start = partial(processes.start, env=environment, cwd=folder if os.path.isdir(folder) else "/", detached=False)
    with (
        tempfile.TemporaryFile() as errors,
        start(python_command(__file__), stdin=processes.PIPE, stdout=processes.PIPE, stderr=errors) as child,
    ):
        if not child.stdout or child.stdout.readline() != b"ready\n":
            errors.seek(0)
            cause = processes.Finished(1, b"", errors.read()).cause
            raise PlannerError(f"Hermes's tools did not load, so {action.id} is still waiting: {cause}")

        def run(given: Arguments) -> object:
            arguments = {name: value for name, value in given.items() if name != "workdir"} | place
            held = Call(action.call.tool, action.call.arguments, f"planner-{action.id}")
            answer, _ = child.communicate(json.dumps([held, arguments, action.call.session]).encode() + b"\n")
            return json.loads(answer) if answer.endswith(b"\n") else None

        yield run


def turn_off_linters() -> str | None:
    """Turns off the checks after an edit for the rest of the process, or else says why the edit must not run.

    Hermes's linters and language servers are not confined, and run what the project's files name: `npx tsc` runs a
    `bin` from package.json. Hermes has no switch for the linters, so this is a patch. Its own syntax checks stay.
    """
    try:
        internals.linters.get().clear()
        internals.language_servers.get()
    except internals.Missing as error:
        return f"not run, since the write gate cannot turn off this Hermes's unconfined checks after an edit ({error})"
    vars(sys.modules["agent.lsp"])["get_service"] = lambda: None
    return None


@contextmanager
def overwrite_as_shown() -> Iterator[None]:
    """Lets an edit overwrite a file that the model has not read, which later releases otherwise refuse.

    Use it only where a person saw the diff, and the gate has checked that the file is still as it was then.
    """
    was_set = _NO_READ_NEEDED in os.environ
    os.environ.setdefault(_NO_READ_NEEDED, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_NO_READ_NEEDED, None)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    from hermes_cli.config import apply_terminal_config_to_env, load_config
    from tools.registry import registry

    internals.load_env_file()
    apply_terminal_config_to_env()
    for name in [name for name in os.environ if name in _ASKING or name.startswith("HERMES_SESSION_")]:
        del os.environ[name]
    os.environ.update(TERMINAL_ENV="local", TERMINAL_CWD=os.getcwd())
    for private in (internals.resolve_path, internals.shell_directory):
        private.get()  # Their modules register the file tools and the terminal.
    # The operator's guards. Our own plugin knows this script, and leaves its gate out: the call has passed it.
    internals.load_plugins()
    internals.load_shell_hooks(load_config())
    print("ready", file=answers)
    if line := sys.stdin.readline():
        held, arguments, session = json.loads(line)
        print(json.dumps(_run(registry, Call(*held), arguments, session)), file=answers)


def _run(registry: Any, held: Call, arguments: Arguments, session: str) -> object:
    """Shows the guards the call as it was held, and gives the tool the arguments that were prepared for it."""
    if objection := _objection(held, session):
        return json.dumps({"error": f"not run, since another guard blocks it: {objection}"})
    is_edit = held.tool != "terminal"
    if is_edit and (refusal := turn_off_linters()):
        return json.dumps({"error": refusal})
    with overwrite_as_shown() if is_edit else nullcontext():
        return registry.dispatch(held.tool, arguments, task_id=held.id)


def _objection(call: Call, session: str) -> str | None:
    """Asks the operator's hooks, which Hermes's registry does not. A guard that only wants approval has had it."""
    ids = {"task_id": call.id, "tool_call_id": call.id, "session_id": session}
    blank = {"turn_id": "", "api_request_id": "", "middleware_trace": []}
    answers = internals.invoke_hook("pre_tool_call", tool_name=call.tool, args=call.arguments, **ids, **blank)
    blocks = [answer for answer in answers if isinstance(answer, dict) and answer.get("action") == "block"]
    return next((str(block["message"]) for block in blocks if block.get("message")), None)


if __name__ == "__main__":
    main()
