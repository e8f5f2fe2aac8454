"""Where a session's relative paths lead. Hermes's file tools follow a `cd` in the agent's shell.

Hermes publishes none of this, so its modules are looked for and never imported. Without them, nothing moves.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..host import Host
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from ..turn.roots import build_scope
from .host import current_home

_TERMINAL = "tools.terminal_tool"


def follow_shell(host: Host, task_id: str) -> Host:
    """Only inside the roots that the session began with: the agent must not be able to widen them."""
    # An editor names its project here, and not where `resolve_agent_cwd` looks.
    start = (_ask(_TERMINAL, "resolve_task_overrides", task_id) or {}).get("cwd") or host.cwd
    here = _shell_directory(task_id) or start
    if not (os.path.isdir(start) and os.path.isdir(here)):
        return replace(host, withheld=host.withheld or "the agent's directory is not on this machine, or is gone")
    if here == start or _is_within_roots(os.path.realpath(here), os.path.realpath(start), host):
        return replace(host, cwd=here)
    return replace(host, cwd=start, withheld=host.withheld or "the agent's shell has moved out of the roots")


def _shell_directory(task_id: str) -> str | None:
    """One shell serves all sessions and is closed when idle. A new one starts where the task's record says."""
    shell = _ask(_TERMINAL, "get_active_env", task_id)
    session_key = _ask("tools.approval", "get_current_session_key", "") or task_id
    left_at: str | None = _ask(_TERMINAL, "get_session_cwd", session_key)
    return left_at if shell and shell.cwd == left_at else _ask(_TERMINAL, "get_session_cwd", task_id)


def _is_within_roots(folder: str, start: str, host: Host) -> bool:
    home = Path(current_home())
    return folder == start or not build_scope(start, home, load_settings(data_folder(home)), host).refusal(folder)


def _ask(module: str, function: str, argument: str) -> Any:
    found = getattr(sys.modules.get(module), function, None)
    return found(argument) if found else None
