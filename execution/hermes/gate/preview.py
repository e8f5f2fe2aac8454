"""Asks Hermes's own tools where a call would land and what it would do, without running it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...installed import internals
from ...installed.host import terminal_backend
from ...installed.verdicts import objection_to
from ...write.preview import AgentEnvironment
from ...write.protected import protected_folders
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
        verdict=objection_to,
    )


def _locator(task_id: str) -> Callable[[str], str]:
    from hermes_constants import get_subprocess_home

    cwd = str(internals.resolve_path(".", task_id))
    tilde = get_subprocess_home() or os.path.expanduser("~")

    def locate(path: str) -> str:
        expanded = tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.expanduser(path)
        return str(Path(cwd, expanded))

    return locate
