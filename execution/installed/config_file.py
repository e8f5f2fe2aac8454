"""Reads Hermes's config.yaml for a command, which may run where Hermes is not installed."""

from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError


def read_config(home: Path) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    from .yaml_spans import LastKeyWins

    path = home / "config.yaml"
    # The C parser overflows the stack on deep nesting. Hermes takes YAML 1.1, and a key given twice.
    parser = YAML(typ="safe", pure=True)
    parser.version, parser.Constructor = (1, 1), LastKeyWins
    try:
        config = parser.load(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, YAMLError, ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else " ".join(str(error).split())
        raise PlannerError(f"cannot read {path}: {cause}; mend it with `hermes config edit`") from error
    return config if isinstance(config, dict) else {}


def read_config_or_nothing(home: Path) -> dict[str, Any]:
    """As Hermes does, which goes on with its defaults."""
    try:
        return read_config(home)
    except PlannerError:
        return {}


def is_enabled(config: dict[str, Any]) -> bool:
    plugins = config.get("plugins")
    # Hermes ignores either setting unless it is a list.
    settings = plugins.items() if isinstance(plugins, dict) else ()
    naming_us = {key for key, names in settings if isinstance(names, list) and "planner" in names}
    return "enabled" in naming_us and "disabled" not in naming_us
