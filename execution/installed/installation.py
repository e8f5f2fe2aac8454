"""How Hermes is installed in this Python, if it is."""

import inspect
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...policy.settings.flags import flags_in_env_file
from .config_file import read_config_or_nothing, value_at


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


def reaches_any_session(ctx: Any) -> bool:
    """Whether this Hermes has a way for a plugin to start a turn in a chat or the TUI."""
    return "session_key" in inspect.signature(ctx.inject_message).parameters


def injection_obstacle(home: Path) -> str | None:
    """Why a conversation would not go on by itself once its held call is decided."""
    from hermes_cli.plugins import PluginContext

    feature, key = "off: going on by itself after a late approval", "plugins.entries.planner.allow_gateway_injection"
    if not reaches_any_session(PluginContext):
        return f"{feature} in the TUI, since this Hermes lets no plugin start a turn there"
    is_allowed = value_at(read_config_or_nothing(home), key) is True
    return None if is_allowed else f"{feature} in a chat or the TUI, until config.yaml has {key}: true"


def env_file(home: Path) -> bytes:
    """The content of Hermes's `.env`."""
    return (home / ".env").read_bytes() if (home / ".env").is_file() else b""


def adopt_flags(home: Path) -> None:
    """Takes on the flags in Hermes's `.env`, which override the shell's, as they do under `hermes planner`."""
    os.environ.update(flags_in_env_file(env_file(home)))
