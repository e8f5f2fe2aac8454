"""Asks Hermes how it would start a configured server, so that the proxy starts it in just that way."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from ...execution.installed import mcp_config
from ...execution.launch import python_command
from ...execution.processes import run
from ...planner.errors import PlannerError, Refusal
from .config_file import ServerEntry


@dataclass(frozen=True)
class Launch:
    """How a server is started. Equal launches mean one server. Arguments and environment may hold secrets."""

    argv: tuple[str, ...] = field(repr=False)
    env: tuple[tuple[str, str], ...] = field(repr=False)
    obstacle: str | None = field(compare=False)
    inherited: list[str] = field(compare=False)
    """Variables that came from the caller's environment, and not from Hermes's own files."""


def resolve(
    home: Path, entries: dict[str, ServerEntry], is_starting: bool, environment: dict[str, str] | None = None
) -> tuple[dict[str, Launch], bool]:
    """Each entry's launch, and whether Hermes would send a request for 127.0.0.1 through a web proxy."""
    question = {"servers": {name: entry.runs for name, entry in entries.items()}, "is_starting": is_starting}
    env = (os.environ if environment is None else environment) | {"HERMES_HOME": str(home)}
    done = run(python_command(mcp_config.__file__), env=env, input=json.dumps(question).encode(), limit_s=60)
    if done.status:
        raise PlannerError("Hermes could not load its environment; `hermes doctor` may say why")
    if "error" in (answer := json.loads(done.stdout)):
        raise Refusal(answer["error"])
    launches = {
        name: Launch(tuple(argv), tuple(sorted(variables.items())), obstacle, inherited)
        for name, (argv, variables, obstacle, inherited) in answer["servers"].items()
    }
    return launches, answer["loopback_is_proxied"]
