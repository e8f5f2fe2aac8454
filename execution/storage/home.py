"""Where Hermes and the layer keep their files."""

import os
from contextlib import suppress
from pathlib import Path

from ...planner.errors import PlannerError


def hermes_home() -> Path:
    """The home that this process's environment names, or else the active profile's. A live turn asks Hermes."""
    if named := os.environ.get("HERMES_HOME", "").strip():
        return Path(named).expanduser().resolve()
    main = Path("~/.hermes").expanduser().resolve()
    with suppress(OSError, ValueError):
        profile = main / "profiles" / (main / "active_profile").read_text(encoding="utf-8").strip()
        return profile if profile.parent.name == "profiles" and profile.is_dir() else main
    return main


def require_folder(home: Path) -> Path:
    """Refuses a home that does not exist, for a command that would seem to work in a mistyped one."""
    if not home.is_dir():
        raise PlannerError(f"Hermes's home {home} is not a folder; set HERMES_HOME")
    return home


def main_home(home: Path) -> Path:
    """The home that holds every profile, inside which a profile's home lies."""
    return home.parent.parent if home.parent.name == "profiles" else home


def data_folder(home: Path) -> Path:
    return home / "plugin-data" / "planner"


def make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The operator may have made the folder by hand, to put config.toml in it.
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder
