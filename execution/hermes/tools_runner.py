"""Runs one approved call through Hermes's own tool, as a process of its own. It is started by its path.

It prints a line once Hermes's tools are loaded, reads the call as a line of JSON, and prints the result as one.
"""

import json
import os
import sys
from importlib import import_module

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

    print("ready", file=answers)
    if line := sys.stdin.readline():
        call = json.loads(line)
        print(json.dumps(registry.dispatch(call["tool"], call["arguments"], task_id=call["id"])), file=answers)


if __name__ == "__main__":
    main()
