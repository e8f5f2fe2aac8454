"""Reads Hermes's config.yaml: through Hermes, or for a command that may run where Hermes is not installed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError


def live_config() -> Any:
    """The config as the running Hermes has it, with its defaults and the administrator's settings."""
    from hermes_cli.config import load_config_readonly

    return load_config_readonly()


def read_config(home: Path) -> dict[str, Any]:
    from .yaml_text import parse  # A live turn asks Hermes, and is spared the parser.

    path = home / "config.yaml"
    try:
        return parse(path.read_bytes().decode())
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeDecodeError) as error:
        raise PlannerError(f"cannot read {path}: {error}; mend it with `hermes config edit`") from error


def read_config_or_nothing(home: Path) -> dict[str, Any]:
    """The config, or an empty one if it cannot be read. Hermes, too, then goes on with its defaults."""
    try:
        return read_config(home)
    except PlannerError:
        return {}


def value_at(config: Any, key: str) -> Any:
    """The value of a dotted key, such as `plugins.enabled`, or None."""
    for name in key.split("."):
        config = config.get(name) if isinstance(config, Mapping) else None
    return config


def list_at(config: Any, key: str) -> list[Any]:
    """The items of a list setting. Hermes ignores one that is no list."""
    return value if isinstance(value := value_at(config, key), list) else []


def is_enabled(config: Any, plugin: str = "planner") -> bool:
    return plugin in list_at(config, "plugins.enabled") and plugin not in list_at(config, "plugins.disabled")
