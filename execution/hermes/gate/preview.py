"""Asks Hermes's own tools where a call would land and what it would do, without running it.

These modules are internal to Hermes. Where one has moved, the preview says less and the call is held all the same.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...write.preview import AgentEnvironment, Objection
from ...write.protected import protected_folders
from ..host import terminal_backend
from ..internals import internal
from .rehearsal import rehearse


def surroundings(home: Path, task_id: str) -> AgentEnvironment:
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_cli.config import load_config_readonly

    locate = _locator(task_id)
    return AgentEnvironment(
        backend=terminal_backend(load_config_readonly()),
        directory=str(resolve_agent_cwd()),
        protected=protected_folders(home),
        locate=locate,
        rehearse=partial(rehearse, locate),
        verdict=_verdict,
    )


def _locator(task_id: str) -> Callable[[str], str]:
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_constants import get_subprocess_home

    resolve = internal("tools.file_tools", "_resolve_path_for_task")
    cwd = str(resolve(".", task_id)) if resolve else os.path.realpath(resolve_agent_cwd())
    tilde = get_subprocess_home() or os.path.expanduser("~")

    def locate(path: str) -> str:
        expanded = tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.expanduser(path)
        return str(Path(cwd, expanded))

    return locate


def _verdict(command: str) -> Objection | None:
    hardline, dangerous = (internal("tools.approval", f"detect_{kind}_command") for kind in ("hardline", "dangerous"))
    if not (hardline and dangerous):
        return Objection("this release of Hermes gives no verdict on commands", is_final=True)
    if (found := hardline(command))[0]:
        return Objection(f"Hermes will refuse it as dangerous, even if approved: {found[-1]}", is_final=True)
    denied = internal("tools.approval", "_match_user_deny_rule")
    if denied and (rule := denied(command)):
        return Objection(
            f"Hermes will refuse it, even if approved: it matches your rule {rule!r} in approvals.deny", True
        )
    return Objection(f"Hermes flags it as dangerous: {found[-1]}", False) if (found := dangerous(command))[0] else None
