"""Has `reap --apply` run regularly: by cron where there is one, and otherwise by Hermes."""

import shutil
from pathlib import Path
from typing import Any

from ...execution.installed import script_jobs
from ...execution.installed.hermes_command import lasting_command
from ...planner.errors import PlannerError
from . import crontab, state
from .processes import ProcessTable

JOB = "planner-reap"


def install(home: Path, arguments: list[str]) -> dict[str, Any]:
    command = [*lasting_command(home), "reap", "--apply", *arguments]
    note = None
    if shutil.which("crontab"):
        by = "cron"
        crontab.install(home, command)
        script_jobs.uninstall(home, JOB)
        if not any(process.name in ("cron", "crond") for process in ProcessTable().by_pid.values()):
            note = "No cron daemon is seen running; start it."
    else:
        by = "Hermes's cron"
        try:
            script_jobs.install(home, JOB, command, f"every {state.PERIOD_MINUTES}m")
        except PlannerError as error:
            raise PlannerError(f"there is no `crontab`, and {error}") from error
        note = f"The job is named {JOB}, and fires only while the gateway runs."
    state.save(home, "schedule", by=by, arguments=arguments)
    return {"by": by, "every_minutes": state.PERIOD_MINUTES, "arguments": arguments, "note": note}


def remove(home: Path) -> bool:
    """Whether there was a schedule."""
    removed = [bool(shutil.which("crontab")) and crontab.remove(home), script_jobs.uninstall(home, JOB)]
    state.path_of(home, "schedule").unlink(missing_ok=True)
    return any(removed)
