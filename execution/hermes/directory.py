"""Where a session's relative paths lead. Hermes's file tools follow a `cd` in the agent's shell."""

import os
from dataclasses import replace
from pathlib import Path

from ..host import Host
from ..installed import internals
from ..installed.host import current_home
from ..installed.installation import hermes_version
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from ..turn.incoming import build_scope


def follow_shell(host: Host, task_id: str) -> Host:
    """Moves the session's directory to its shell's, but only inside the roots, which the agent must not widen."""
    from gateway.session_context import get_session_env

    try:
        # An editor names its project here, and not where `resolve_agent_cwd` looks.
        start = (internals.task_overrides(task_id) or {}).get("cwd") or host.cwd
        # A gateway records its shell's directory by the chat. Only 0.19.0 reads files through that shell.
        chat = get_session_env("HERMES_SESSION_KEY", "") if hermes_version() == "0.19.0" else ""
        keys = filter(None, (chat, task_id))
        here = next((folder for key in keys if (folder := internals.shell_directory(key))), start)
    except internals.Missing as error:
        return replace(host, withheld=host.withheld or str(error))
    if not (os.path.isdir(start) and os.path.isdir(here)):
        return replace(host, withheld=host.withheld or "the agent's directory is not on this machine, or is gone")
    if here == start or _is_within_roots(os.path.realpath(here), os.path.realpath(start), host):
        return replace(host, cwd=here)
    return replace(host, cwd=start, withheld=host.withheld or "the agent's shell has moved out of the roots")


def _is_within_roots(folder: str, start: str, host: Host) -> bool:
    home = Path(current_home())
    return folder == start or not build_scope(start, home, load_settings(data_folder(home)), host).refusal(folder)
