"""Runs one approved call through Hermes's own tool, as a process of its own. It is started by its path.

It prints a line once Hermes's tools are loaded, reads the call as a line of JSON, and prints the result as one.
"""

import json
import os
import sys
from contextlib import nullcontext
from typing import Any

from ...installed import internals
from . import edit_checks

# With any of these Hermes would look for someone to ask. The person has already seen its verdict in the preview.
_ASKING = ("HERMES_INTERACTIVE", "HERMES_GATEWAY_SESSION", "HERMES_EXEC_ASK", "HERMES_CRON_SESSION")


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
        print(json.dumps(_run(registry, json.loads(line))), file=answers)


def _run(registry: Any, call: dict[str, Any]) -> object:
    if objection := _objection(call):
        return json.dumps({"error": f"not run, since another guard blocks it: {objection}"})
    is_edit = call["tool"] != "terminal"
    if is_edit and (refusal := edit_checks.turn_off_linters()):
        return json.dumps({"error": refusal})
    with edit_checks.overwrite_as_shown() if is_edit else nullcontext():
        return registry.dispatch(call["tool"], call["arguments"], task_id=call["id"])


def _objection(call: dict[str, Any]) -> str | None:
    """Hermes's registry asks no hook. A guard that only wants a person's approval has had it."""
    ids = {"task_id": call["id"], "tool_call_id": call["id"], "session_id": call["session"]}
    blank = {"turn_id": "", "api_request_id": "", "middleware_trace": []}
    answers = internals.invoke_hook("pre_tool_call", tool_name=call["tool"], args=call["as_held"], **ids, **blank)
    blocks = [answer for answer in answers if isinstance(answer, dict) and answer.get("action") == "block"]
    return next((str(block["message"]) for block in blocks if block.get("message")), None)


if __name__ == "__main__":
    main()
