"""How Hermes is installed in this Python, if it is."""

import os
from importlib.util import find_spec
from pathlib import Path

from ...policy.settings.flags import flags_in_env_file
from .config_file import is_enabled, read_config_or_nothing


def hermes_version() -> str | None:
    if find_spec("hermes_constants") is None:
        return None
    from hermes_cli import __version__

    return str(__version__)


def has_entry_point() -> bool:
    from importlib.metadata import entry_points

    return "planner" in entry_points(group="hermes_agent.plugins").names


def is_findable(home: Path) -> bool:
    return has_entry_point() or any((home / "plugins").glob("*planner*/plugin.yaml"))


def enablement_problem(home: Path) -> str | None:
    """Why Hermes would not load the plugin, with the remedy."""
    if not is_findable(home):
        return "Hermes cannot find the plugin; install it with ./install.sh"
    if not is_enabled(read_config_or_nothing(home)):
        return "not enabled; run: hermes-planner setup"
    return None


def adopt_flags(home: Path) -> None:
    """Take on the flags in Hermes's `.env`, which override the shell's, as they do under `hermes planner`."""
    if (env_file := home / ".env").is_file():
        os.environ.update(flags_in_env_file(env_file.read_bytes()))
