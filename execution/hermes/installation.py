"""How Hermes is installed in this Python, if it is."""

from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path


def hermes_version() -> str | None:
    if find_spec("hermes_constants") is None:
        return None
    from hermes_cli import __version__

    return str(__version__)


def has_entry_point() -> bool:
    return "planner" in entry_points(group="hermes_agent.plugins").names


def enablement_problem(home: Path) -> str | None:
    """Why Hermes would not load the plugin, with the remedy."""
    from hermes_cli.config import read_raw_config

    if not has_entry_point() and not any((home / "plugins").glob("*planner*/plugin.yaml")):
        return "Hermes cannot find the plugin; install it with pip or with `hermes plugins install`"
    plugins = read_raw_config().get("plugins") or {}
    # Hermes ignores either setting unless it is a list.
    naming_us = {key for key, names in plugins.items() if isinstance(names, list) and "planner" in names}
    if "enabled" not in naming_us or "disabled" in naming_us:
        return "not enabled; run: hermes plugins enable planner --no-allow-tool-override"
    return None
