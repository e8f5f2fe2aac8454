"""Script-only jobs in Hermes's own scheduler. `hermes cron` exits 0 even when it fails, so its store is the proof."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...planner.errors import PlannerError
from .cron import read_jobs
from .hermes_command import run_hermes


def install(
    home: Path, name: str, command: Sequence[str], schedule: str, deliver: str = "local", exports: Sequence[str] = ()
) -> str:
    """Makes a job that runs the command, and gives its id. An earlier one of that name goes once this one stands."""
    script, earlier = home / "scripts" / f"{name}.sh", _ids(home, name)
    script.parent.mkdir(exist_ok=True)
    script.touch(mode=0o700)
    options = ("--no-agent", "--script", script.name, "--name", name, f"--deliver={deliver}")
    try:
        said = run_hermes(home, "cron", "create", schedule, *options)[1]
        if not (created := _ids(home, name) - earlier):
            raise PlannerError(f"Hermes did not create the cron job: {said}")
    except PlannerError:
        if not earlier:
            script.unlink()
        raise
    variables = shlex.join([f"HERMES_HOME={home}", *exports])
    script.write_bytes(os.fsencode(f"#!/bin/sh\nexport {variables}\nexec {shlex.join(command)}\n"))
    _remove(home, name, earlier)
    return created.pop()


def uninstall(home: Path, name: str) -> bool:
    """Removes the job of that name, and says whether there was one."""
    _remove(home, name, ids := _ids(home, name))
    (home / "scripts" / f"{name}.sh").unlink(missing_ok=True)
    return bool(ids)


def set_enabled(home: Path, id: str, is_enabled: bool) -> None:
    verb = "resume" if is_enabled else "pause"
    said = run_hermes(home, "cron", verb, id)[1]
    if any(job.id == id and job.enabled != is_enabled for job in read_jobs(home)):
        raise PlannerError(f"Hermes did not {verb} its cron job {id}: {said}; see `hermes cron list`")


def _ids(home: Path, name: str) -> set[str]:
    return {job.id for job in read_jobs(home) if job.script == f"{name}.sh"}


def _remove(home: Path, name: str, ids: set[str]) -> None:
    for id in ids:
        said = run_hermes(home, "cron", "remove", id)[1]
        if id in _ids(home, name):
            raise PlannerError(f"Hermes did not remove its cron job {name}: {said}; see `hermes cron list`")
