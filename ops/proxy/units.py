"""Service definitions that bring the proxy back after a crash, a reboot or a container restart."""

import os
import pwd
import shlex
from pathlib import Path

from ...execution.installed.hermes_command import lasting_command
from ...planner.errors import PlannerError


def systemd(home: Path, options: list[str]) -> str:
    """A user unit, as Hermes's gateway has."""
    # systemd expands `$` in a command's arguments, but not in the program's path or in the environment.
    program, *arguments = _serve(home, options)
    command = " ".join([_quoted(program), *(_quoted(argument).replace("$", "$$") for argument in arguments)])
    environment = "\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in _environment(home).items())
    return f"""\
[Unit]
Description=Shared MCP proxy for Hermes
Before=hermes-gateway.service
StartLimitIntervalSec=0

[Service]
Type=exec
{environment}
ExecStart={command}
Restart=always
RestartSec=1
KillMode=mixed
OOMPolicy=continue
TimeoutStopSec=15

[Install]
WantedBy=default.target
"""


def s6(home: Path, options: list[str]) -> str:
    """A `run` script. s6 starts it as root, and the proxy must run as the owner of Hermes's home."""
    try:
        owner = pwd.getpwuid(home.stat().st_uid).pw_name
    except KeyError:
        raise PlannerError(f"the owner of {home} has no user name here; run this where Hermes runs") from None
    # Under s6-overlay, only with-contenv passes on the container's variables.
    shell = "/command/with-contenv sh" if Path("/command/with-contenv").exists() else "/bin/sh"
    variables = _environment(home) | {"USER": owner, "LOGNAME": owner}
    if home.stat().st_uid != os.geteuid():
        variables["HOME"] = pwd.getpwnam(owner).pw_dir
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return f"""\
#!{shell}
exec 2>&1
set -- env {shlex.join(assignments + _serve(home, options))}
[ "$(id -un)" = {shlex.quote(owner)} ] || exec s6-setuidgid {shlex.quote(owner)} "$@"
exec "$@"
"""


def _serve(home: Path, options: list[str]) -> list[str]:
    return [*lasting_command(home), "mcp", "serve", *options]


def _environment(home: Path) -> dict[str, str]:
    """The variables for a service, whose own PATH would not find `npx` or `uvx`."""
    kept = {name: os.environ[name] for name in ("HOME", "PATH", "LANG") if name in os.environ}
    return {"HERMES_HOME": str(home), **kept}


def _quoted(word: str) -> str:
    escaped = "".join(f"\\x{ord(c):02x}" if c < " " or c in '\\"' else c for c in word)
    return '"' + escaped.replace("%", "%%") + '"'
