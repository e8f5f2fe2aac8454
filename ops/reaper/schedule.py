"""Has `reap --apply` run regularly: by cron where there is one, and otherwise by Hermes."""

import shutil
from pathlib import Path
from typing import Any

from ..system.hermes_command import lasting_command
from . import crontab, hermes_job, state
from .processes import ProcessTable


def install(home: Path, arguments: list[str]) -> dict[str, Any]:
    command = [*lasting_command(home), "reap", "--apply", *arguments]
    note = None
    if shutil.which("crontab"):
        by = "cron"
        crontab.install(home, command)
        hermes_job.remove(home)
        if not any(process.name in ("cron", "crond") for process in ProcessTable().by_pid.values()):
            note = "No cron daemon is seen running; start it."
    else:
        by = "Hermes's cron"
        hermes_job.install(home, command)
        note = f"The job is named {hermes_job.NAME}, and fires only while the gateway runs."
    state.save(home, "schedule", by=by, arguments=arguments)
    return {"by": by, "every_minutes": state.PERIOD_MINUTES, "arguments": arguments, "note": note}


def remove(home: Path) -> bool:
    """Whether there was a schedule."""
    removed = [bool(shutil.which("crontab")) and crontab.remove(home), hermes_job.remove(home)]
    state.path_of(home, "schedule").unlink(missing_ok=True)
    return any(removed)
