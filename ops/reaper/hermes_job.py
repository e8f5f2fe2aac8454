"""A script-only job in Hermes's own scheduler, for machines without cron. It makes no model call."""

import json
import os
import shlex
from pathlib import Path

from ...planner.errors import PlannerError
from ..orders.hermes_command import run_hermes
from .state import PERIOD_MINUTES

NAME = "planner-reap"
_SCRIPT = f"{NAME}.sh"


def install(home: Path, command: list[str]) -> None:
    is_new = not _job_ids(home)
    script = home / "scripts" / _SCRIPT
    script.parent.mkdir(exist_ok=True)
    text = f"#!/bin/sh\nexport HERMES_HOME={shlex.quote(str(home))}\nexec {shlex.join(command)}\n"
    script.write_bytes(os.fsencode(text))
    if is_new:
        schedule = f"every {PERIOD_MINUTES}m"
        said = _cron(home, "create", schedule, "--no-agent", "--script", _SCRIPT, "--name", NAME, "--deliver", "local")
        # `hermes cron` exits 0 even when it fails.
        if not _job_ids(home):
            script.unlink()
            raise PlannerError(f"there is no `crontab`, and Hermes did not create a cron job: {said}")


def remove(home: Path) -> bool:
    jobs = _job_ids(home)
    said = [_cron(home, "remove", job) for job in jobs]
    if jobs and _job_ids(home):
        raise PlannerError(f"Hermes did not remove its cron job {NAME}: {said[-1]}; see `hermes cron list`")
    (home / "scripts" / _SCRIPT).unlink(missing_ok=True)
    return bool(jobs)


def _job_ids(home: Path) -> list[str]:
    path = home / "cron" / "jobs.json"
    try:
        stored = json.loads(path.read_bytes(), strict=False)
        jobs = stored["jobs"] if isinstance(stored, dict) else stored
        return [str(job["id"]) for job in jobs if job.get("script") == _SCRIPT]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PlannerError(f"cannot read {path}: {error}; see `hermes cron list`") from error


def _cron(home: Path, *arguments: str) -> str:
    return run_hermes(home, "cron", *arguments)[1]
