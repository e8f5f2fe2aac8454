"""Hermes's own command line, aimed at one home."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ..execution.home import main_home
from ..planner.errors import PlannerError

LIMIT_S = 120


def hermes_command(home: Path) -> list[str]:
    hermes = shutil.which("hermes", path=Path(sys.executable).parent) or shutil.which("hermes")
    if hermes is None:
        raise PlannerError("`hermes` is not on PATH")
    # Otherwise `hermes profile use`, now or after a cron job is installed, would send the command to another home.
    # For any home inside ~/.hermes, "default" would mean ~/.hermes itself.
    is_default = main_home(home) == home and (Path.home() / ".hermes").resolve() not in home.parents
    return [hermes, "-p", "default"] if is_default else [hermes]


def run_hermes(home: Path, *arguments: str, text: str = "") -> tuple[int, str]:
    """Its exit status, and the end of what it said."""
    try:
        result = subprocess.run(
            [*hermes_command(home), *arguments],
            env={**os.environ, "HERMES_HOME": str(home)},
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=LIMIT_S,
        )
    except subprocess.TimeoutExpired as error:
        raise PlannerError(f"`hermes {arguments[0]}` did not end within {LIMIT_S} seconds") from error
    return result.returncode, " ".join((result.stdout + result.stderr).split())[-300:]
