"""Runs one approved call through Hermes's own tool, as a process of its own. It is started by its path.

It prints a line once Hermes's tools are loaded, reads the call as a line of JSON, and prints the result as one.
"""

import json
import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

# With any of these Hermes would look for someone to ask. The person has already seen its verdict in the preview.
_ASKING = ("HERMES_INTERACTIVE", "HERMES_GATEWAY_SESSION", "HERMES_EXEC_ASK", "HERMES_CRON_SESSION")


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    from hermes_cli.config import apply_terminal_config_to_env
    from hermes_cli.env_loader import load_hermes_dotenv

    load_hermes_dotenv()
    apply_terminal_config_to_env()
    for name in [name for name in os.environ if name in _ASKING or name.startswith("HERMES_SESSION_")]:
        del os.environ[name]
    os.environ.update(TERMINAL_ENV="local", TERMINAL_CWD=os.getcwd())
    for module in ("tools.file_tools", "tools.terminal_tool"):
        import_module(module)
    from tools.registry import registry

    _load_guards()
    print("ready", file=answers)
    if line := sys.stdin.readline():
        call = json.loads(line)
        if objection := _objection(call):
            result = json.dumps({"error": f"not run, since another guard blocks it: {objection}"})
        elif call["tool"] != "terminal" and (refusal := _turn_off_edit_checks()):
            result = json.dumps({"error": refusal})
        else:
            result = registry.dispatch(call["tool"], call["arguments"], task_id=call["id"])
        print(json.dumps(result), file=answers)


def _load_guards() -> None:
    """The operator's plugins and shell hooks, without our own gate, which the call has passed."""
    from agent.shell_hooks import register_from_config
    from hermes_cli.config import load_config
    from hermes_cli.plugins import discover_plugins

    arguments, sys.argv = sys.argv, ["hermes", "planner"]  # To the plugin, this is one of its own commands.
    discover_plugins()
    sys.argv = arguments
    register_from_config(load_config())


def _turn_off_edit_checks() -> str | None:
    spec = spec_from_file_location("edit_checks", os.path.join(os.path.dirname(__file__), "edit_checks.py"))
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    refusal: str | None = module.turn_off()
    return refusal


def _objection(call: dict[str, Any]) -> str | None:
    """Hermes's registry asks no hook. A guard that only wants a person's approval has had it."""
    from hermes_cli.plugins import invoke_hook

    ids = {"task_id": call["id"], "tool_call_id": call["id"], "session_id": call["session"]}
    blank = {"turn_id": "", "api_request_id": "", "middleware_trace": []}
    answers = invoke_hook("pre_tool_call", tool_name=call["tool"], args=call["as_held"], **ids, **blank)
    blocks = [answer for answer in answers if isinstance(answer, dict) and answer.get("action") == "block"]
    return next((str(block["message"]) for block in blocks if block.get("message")), None)


if __name__ == "__main__":
    main()
