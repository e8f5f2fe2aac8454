"""The `[writes]` settings, for code that must work although config.toml is broken."""

import logging
from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.authority.writes import WriteSettings
from ..storage.toml_files import load_settings

log = logging.getLogger("hermes_planner")


def readable_settings(folder: Path) -> WriteSettings | None:
    """None for a broken config, which suspends all trust and must not keep a call from the queue."""
    try:
        return load_settings(folder).writes
    except PlannerError as error:
        log.warning("planner: %s", error)
        return None


def settings_or_defaults(folder: Path) -> WriteSettings:
    return readable_settings(folder) or WriteSettings()


def is_paused(folder: Path) -> bool:
    """While the layer is paused, or might be, nothing runs unasked."""
    try:
        from ..authority import state  # Here, so that the queue works even if this does not load.

        return state.is_paused(folder)
    except Exception as error:
        log.warning("planner: every write is held, since it is unknown whether the layer is paused: %r", error)
        return True
