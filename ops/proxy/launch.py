"""How a configured server is started: exactly as Hermes would start it."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...execution.installed import mcp_config
from ...execution.launch import python_command
from ...planner.errors import PlannerError
from .config_file import ServerEntry, as_stdio

_DEFAULT_CONNECT_TIMEOUT_S = 60
_DEFAULT_CALL_TIMEOUT_S = 300


@dataclass(frozen=True)
class Launch:
    """Two servers are the same if their launches are equal. Arguments and environment may hold secrets."""

    argv: tuple[str, ...] = field(repr=False)
    env: tuple[tuple[str, str], ...] = field(repr=False)
    obstacle: str | None = field(compare=False)
    inherited: list[str] = field(compare=False)
    """Variables that came from the caller's environment, and not from Hermes's own files."""


def obstacle(entry: ServerEntry) -> str | None:
    """Why the proxy cannot run this entry, as far as the entry itself shows."""
    entry = as_stdio(entry)
    args, env = entry.get("args") or [], entry.get("env") or {}
    if "url" in entry or not entry.get("command"):
        return "it is not a stdio server"
    if str(entry.get("enabled")).strip().lower() in ("false", "0", "no", "off"):
        return "it is disabled"
    well_formed = isinstance(args, list) and isinstance(env, dict)
    if not well_formed or not all(isinstance(text, str) for text in [entry["command"], *args, *env, *env.values()]):
        return "its command, args and env must be text, a list of text and a mapping of text; quote any numbers"
    return None


def connect_timeout(entry: ServerEntry) -> float:
    return _positive(entry.get("connect_timeout")) or _DEFAULT_CONNECT_TIMEOUT_S


def call_timeout(entry: ServerEntry) -> float:
    return _positive(entry.get("timeout")) or _DEFAULT_CALL_TIMEOUT_S


def lifecycle_seconds(entry: ServerEntry, key: str) -> float | None:
    """A limit on idleness or age, which Hermes takes from the entry or else from its `lifecycle` section."""
    section = entry.get("lifecycle")
    return _positive(section.get(key) if entry.get(key) is None and isinstance(section, dict) else entry.get(key))


def _positive(value: Any) -> float | None:
    try:
        return float(value) if float(value) > 0 else None
    except (TypeError, ValueError):
        return None


def resolve(
    home: Path, entries: dict[str, ServerEntry], check_malware: bool, environment: dict[str, str] | None = None
) -> tuple[dict[str, Launch], bool]:
    """Each entry's launch, and whether Hermes would send a request for 127.0.0.1 through a web proxy."""
    servers = {
        name: {"command": as_stdio(entry)["command"], "args": entry.get("args") or [], "env": entry.get("env") or {}}
        for name, entry in entries.items()
    }
    environment = (dict(os.environ) if environment is None else environment) | {"HERMES_HOME": str(home)}
    answer = _ask_hermes(environment, {"servers": servers, "check_malware": check_malware})
    return {name: _launch(found) for name, found in answer["servers"].items()}, answer["loopback_is_proxied"]


def _ask_hermes(environment: dict[str, str], question: dict[str, Any]) -> Any:
    try:
        asked = subprocess.run(
            python_command(mcp_config.__file__),
            input=json.dumps(question).encode(),
            env=environment,
            capture_output=True,
            timeout=60,
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise PlannerError("Hermes could not load its environment; `hermes doctor` may say why") from error
    answer = json.loads(asked.stdout)
    if "error" in answer:
        raise PlannerError(answer["error"])
    return answer


def _launch(found: dict[str, Any]) -> Launch:
    problem = found["objection"]
    if not problem and found["unset"]:
        problem = f"it needs {', '.join(found['unset'])}, which is not set; add that to Hermes's .env"
    argv = (found["command"], *found["args"])
    return Launch(argv, tuple(sorted(found["env"].items())), problem, found["inherited"])
