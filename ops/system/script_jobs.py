"""Script-only jobs in Hermes's own scheduler. `hermes cron` exits 0 even when it fails, so its store is the proof."""

from pathlib import Path
from typing import NamedTuple

from ...execution.hermes.cron import read_jobs
from ...planner.errors import PlannerError
from .hermes_command import run_hermes


class Job(NamedTuple):
    id: str
    is_enabled: bool


def jobs_of(script: Path) -> list[Job]:
    """The jobs that run this script, which lies in the `scripts` folder of a Hermes home."""
    return [Job(job.id, job.enabled) for job in read_jobs(_home(script)) if job.script == script.name]


def create_job(script: Path, schedule: str) -> Job:
    """It is named after the script."""
    earlier = {job.id for job in jobs_of(script)}
    options = ("--no-agent", "--script", script.name, "--name", script.stem, "--deliver", "local")
    said = _cron(script, "create", schedule, *options)
    if created := next((job for job in jobs_of(script) if job.id not in earlier), None):
        return created
    raise PlannerError(f"Hermes did not create the cron job: {said}")


def remove_job(script: Path, job: Job) -> None:
    said = _cron(script, "remove", job.id)
    if any(left.id == job.id for left in jobs_of(script)):
        raise PlannerError(f"Hermes did not remove its cron job {script.stem}: {said}; see `hermes cron list`")


def resume_job(script: Path, job: Job) -> None:
    said = _cron(script, "resume", job.id)
    if job in jobs_of(script):
        raise PlannerError(f"Hermes did not resume its cron job {script.stem}: {said}; see `hermes cron list`")


def _cron(script: Path, *arguments: str) -> str:
    return run_hermes(_home(script), "cron", *arguments)[1]


def _home(script: Path) -> Path:
    return script.parents[1]
