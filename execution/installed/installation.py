"""How Hermes and the plugin's dependencies are installed in this Python. `hermes plugins install` may install none."""

import os
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...policy.settings.flags import flags_in_env_file
from .config_file import read_config_or_nothing, value_at

# No YAML library is used here, since it may be what is missing.
_LISTED = re.compile(r"""^  - "([^";]+)(?:; sys_platform == '(\w+)')?"$""", re.MULTILINE)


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


def is_managed(home: Path) -> bool:
    """Whether a package manager writes Hermes's files, and would undo an edit."""
    return (home / ".managed").exists() or bool(os.environ.get("HERMES_MANAGED"))


def reaches_any_session(ctx: Any) -> bool:
    """Whether this Hermes has a way for a plugin to start a turn in a chat or the TUI."""
    import inspect  # Slow to load, and every command loads this file.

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


def requirements() -> list[str]:
    """The dependencies that plugin.yaml lists for this platform."""
    manifest = (Path(__file__).parents[2] / "plugin.yaml").read_text(encoding="utf-8")
    listed = _LISTED.findall(manifest.partition("python_dependencies:")[2])
    return [requirement for requirement, platform in listed if platform in ("", sys.platform)]


def is_installed(requirement: str) -> bool:
    module = re.split(r"[^\w-]", requirement)[0].replace("-", "_").removesuffix("_py")
    return find_spec(module) is not None


def missing_dependencies() -> str | None:
    """One line with the command that installs what is missing, or None."""
    missing = [requirement for requirement in requirements() if not is_installed(requirement)]
    if not missing:
        return None
    return f"dependencies are missing, so the planner stays off; run: {install_command(*missing)}"


def install_command(*requirements: str) -> str:
    if sys.flags.isolated:  # A later Hermes runs a bare Python, and installs what plugin.yaml lists by itself.
        return "hermes plugins update planner"
    # Hermes's install script makes its environment with uv, which leaves pip out.
    has_pip = find_spec("pip") is not None
    install = [sys.executable, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "-p", sys.executable]
    return shlex.join([*install, *requirements])
