"""A script-only job in Hermes's own scheduler, for machines without cron. It makes no model call."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ..orders.hermes_command import run_hermes
from .state import PERIOD_MINUTES

NAME = "planner-reap"
_SCRIPT = f"{NAME}.sh"


def install(home: Path, command: list[str]) -> None:
    jobs = _jobs(home)
    script = home / "scripts" / _SCRIPT
    script.parent.mkdir(exist_ok=True)
    text = f"#!/bin/sh\nexport HERMES_HOME={shlex.quote(str(home))}\nexec {shlex.join(command)}\n"
    script.write_bytes(os.fsencode(text))
    for job in jobs:
        if not job.get("enabled", True):
            _cron(home, "resume", str(job["id"]))
    if not jobs:
        schedule = f"every {PERIOD_MINUTES}m"
        said = _cron(home, "create", schedule, "--no-agent", "--script", _SCRIPT, "--name", NAME, "--deliver", "local")
        # `hermes cron` exits 0 even when it fails.
        if not _jobs(home):
            script.unlink()
            raise PlannerError(f"there is no `crontab`, and Hermes did not create a cron job: {said}")


def remove(home: Path) -> bool:
    jobs = _jobs(home)
    said = [_cron(home, "remove", str(job["id"])) for job in jobs]
    if jobs and _jobs(home):
        raise PlannerError(f"Hermes did not remove its cron job {NAME}: {said[-1]}; see `hermes cron list`")
    (home / "scripts" / _SCRIPT).unlink(missing_ok=True)
    return bool(jobs)


def _jobs(home: Path) -> list[dict[str, Any]]:
    path = home / "cron" / "jobs.json"
    try:
        stored = json.loads(path.read_bytes(), strict=False)
        jobs = stored.get("jobs", []) if isinstance(stored, dict) else stored
        return [job for job in jobs if job.get("script") == _SCRIPT and "id" in job]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, AttributeError) as error:
        raise PlannerError(f"cannot read {path}: {error}; see `hermes cron list`") from error


def _cron(home: Path, *arguments: str) -> str:
    return run_hermes(home, "cron", *arguments)[1]
