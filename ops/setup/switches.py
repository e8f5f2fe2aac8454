"""The changes of `setup` that are no edit of a file: a schedule of ours, or the pause of one of Hermes's jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...execution.installed import script_jobs
from ...execution.installed.cron import read_jobs
from ...execution.installed.hermes_command import lasting_command
from ..reaper import schedule
from ..reaper.health import schedule_file

NOTICES = "planner-notices"


class Switch(NamedTuple):
    """Each function is given Hermes's home and the setting's key, and the last two also its value."""

    current: Callable[[Path, str], Any]
    text: Callable[[Path, str, Any], str]
    apply: Callable[[Path, str, Any], object]


def _notices_target(home: Path, key: str) -> str | None:
    return next((str(job.deliver) for job in read_jobs(home) if job.script == f"{NOTICES}.sh"), None)


def _send_notices(home: Path, key: str, target: str | None) -> None:
    script_jobs.uninstall(home, NOTICES)
    if target:
        script_jobs.install(home, NOTICES, [*lasting_command(home), "report", "--notices"], "every 60m", target)


def _notices_text(home: Path, key: str, target: str | None) -> str:
    job = f"the Hermes cron job {NOTICES}"
    return f"add {job}, which calls no model and delivers to {target}" if target else f"remove {job}"


SWITCHES = {
    "reaper": Switch(
        lambda home, key: schedule_file(home).exists(),
        lambda home, key, is_on: f"hermes-planner reap --{'install' if is_on else 'remove'}-cron",
        lambda home, key, is_on: schedule.install(home, []) if is_on else schedule.remove(home),
    ),
    "notices": Switch(_notices_target, _notices_text, _send_notices),
    "job": Switch(
        lambda home, id: next((job.enabled for job in read_jobs(home) if job.id == id), None),
        lambda home, id, is_on: f"hermes cron {'resume' if is_on else 'pause'} {id}",
        script_jobs.set_enabled,
    ),
}
