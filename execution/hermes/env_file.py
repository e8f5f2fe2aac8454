"""Sets the planner's flags in Hermes's `.env`, through Hermes's own functions."""

from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.settings.flags import flags_in_env_file


def stored_flag(home: Path, variable: str) -> str | None:
    path = home / ".env"
    return flags_in_env_file(path.read_bytes()).get(variable) if path.is_file() else None


def store_flag(home: Path, variable: str, value: str | None) -> None:
    """`home` must be the one that HERMES_HOME names. None removes the flag."""
    from hermes_cli.config import remove_env_value, save_env_value

    path = home / ".env"
    try:
        path.read_text(encoding="utf-8") if path.is_file() else None
    except UnicodeDecodeError as error:  # Hermes would write it back with those bytes replaced.
        raise PlannerError(f"{path} is not UTF-8, and a rewrite could spoil a key in it; save it as UTF-8") from error
    if value is None:
        remove_env_value(variable)
    else:
        save_env_value(variable, value.strip("\"'"))
