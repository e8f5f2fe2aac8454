"""Script-only jobs in Hermes's own scheduler. `hermes cron` exits 0 even when it fails, so its store is the proof."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...planner.errors import PlannerError
from .cron import read_jobs
from .hermes_command import run_hermes


class Job(NamedTuple):
    id: str
    is_enabled: bool


def jobs_of(script: Path) -> list[Job]:
    """The jobs that run this script, which lies in the `scripts` folder of a Hermes home."""
    return [Job(job.id, job.enabled) for job in read_jobs(_home(script)) if job.script == script.name]


def install(home: Path, name: str, command: Sequence[str], schedule: str, deliver: str = "local") -> None:
    """A job of that name, which runs the command and delivers what it prints."""
    script = home / "scripts" / f"{name}.sh"
    jobs = jobs_of(script)
    script.parent.mkdir(exist_ok=True)
    text = f"#!/bin/sh\nexport HERMES_HOME={shlex.quote(str(home))}\nexec {shlex.join(command)}\n"
    script.write_bytes(os.fsencode(text))
    if not jobs:
        try:
            create_job(script, schedule, deliver)
        except PlannerError:
            script.unlink()
            raise
    elif not any(job.is_enabled for job in jobs):
        set_enabled(home, jobs[0].id, True)


def uninstall(home: Path, name: str) -> bool:
    """Whether there was such a job."""
    jobs = jobs_of(script := home / "scripts" / f"{name}.sh")
    for job in jobs:
        remove_job(script, job)
    script.unlink(missing_ok=True)
    return bool(jobs)


def create_job(script: Path, schedule: str, deliver: str = "local") -> Job:
    """It is named after the script."""
    earlier = {job.id for job in jobs_of(script)}
    options = ("--no-agent", "--script", script.name, "--name", script.stem, f"--deliver={deliver}")
    said = _cron(script, "create", schedule, *options)
    if created := next((job for job in jobs_of(script) if job.id not in earlier), None):
        return created
    raise PlannerError(f"Hermes did not create the cron job: {said}")


def remove_job(script: Path, job: Job) -> None:
    said = _cron(script, "remove", job.id)
    if any(left.id == job.id for left in jobs_of(script)):
        raise PlannerError(f"Hermes did not remove its cron job {script.stem}: {said}; see `hermes cron list`")


def set_enabled(home: Path, id: str, is_enabled: bool) -> None:
    verb = "resume" if is_enabled else "pause"
    said = run_hermes(home, "cron", verb, id)[1]
    if any(job.id == id and job.enabled != is_enabled for job in read_jobs(home)):
        raise PlannerError(f"Hermes did not {verb} its cron job {id}: {said}; see `hermes cron list`")


def _cron(script: Path, *arguments: str) -> str:
    return run_hermes(_home(script), "cron", *arguments)[1]


def _home(script: Path) -> Path:
    return script.parents[1]
