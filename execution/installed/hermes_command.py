"""Hermes's own command line, aimed at one home."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from ...planner.errors import PlannerError
from ..launch import has_borrowed_path, own_command
from ..processes import environment_for, run
from ..storage.home import main_home


def hermes_command(home: Path) -> list[str]:
    hermes = _launcher()
    if hermes is None:
        raise PlannerError("`hermes` is not on PATH")
    # Otherwise `hermes profile use`, now or after a cron job is installed, would send the command to another home.
    # For any home inside ~/.hermes, "default" would mean ~/.hermes itself.
    is_default = main_home(home) == home and (Path.home() / ".hermes").resolve() not in home.parents
    return [hermes, "-p", "default"] if is_default else [hermes]


def lasting_command(home: Path) -> list[str]:
    """Our command line, for a crontab or a service.

    Where Hermes lends its import path, an update replaces both the interpreter and the dependencies' folder. Only its
    launcher stays, so that is used if it knows our subcommand, as it does when it started us.
    """
    if has_borrowed_path() and "hermes_cli.main" in sys.modules and _launcher():
        return [*hermes_command(home), "planner"]
    return own_command()


def _launcher() -> str | None:
    """The `hermes` of the installation that we run in, before any other."""
    folders = [Path(sys.executable).parent]
    if (package := find_spec("hermes_cli")) and package.origin:
        folders.insert(0, Path(package.origin).parents[1] / ".hermes" / "bin")
    found = shutil.which("hermes", path=os.pathsep.join(map(str, folders))) or shutil.which("hermes")
    return found and os.path.abspath(found)


def run_hermes(home: Path, *arguments: str, text: str = "") -> tuple[int, str]:
    """Runs one of Hermes's commands, and gives its exit status and the end of what it said."""
    command, name = [*hermes_command(home), *arguments], f"`hermes {arguments[0]}`"
    done = run(command, env=environment_for(home), input=text.encode(errors="replace"), limit_s=120, name=name)
    return done.status, " ".join((done.stdout + done.stderr).decode(errors="replace").split())[-300:]
