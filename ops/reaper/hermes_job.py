"""The reaper as a job in Hermes's own scheduler, for machines without cron. It makes no model call."""

import os
import shlex
from pathlib import Path

from ...planner.errors import PlannerError
from ..system.script_jobs import create_job, jobs_of, remove_job, resume_job
from .state import PERIOD_MINUTES

NAME = "planner-reap"


def install(home: Path, command: list[str]) -> None:
    script = _script(home)
    jobs = jobs_of(script)
    script.parent.mkdir(exist_ok=True)
    text = f"#!/bin/sh\nexport HERMES_HOME={shlex.quote(str(home))}\nexec {shlex.join(command)}\n"
    script.write_bytes(os.fsencode(text))
    if not jobs:
        try:
            create_job(script, f"every {PERIOD_MINUTES}m")
        except PlannerError as error:
            script.unlink()
            raise PlannerError(f"there is no `crontab`, and {error}") from error
    elif not any(job.is_enabled for job in jobs):
        resume_job(script, jobs[0])


def remove(home: Path) -> bool:
    script = _script(home)
    jobs = jobs_of(script)
    for job in jobs:
        remove_job(script, job)
    script.unlink(missing_ok=True)
    return bool(jobs)


def _script(home: Path) -> Path:
    return home / "scripts" / f"{NAME}.sh"
