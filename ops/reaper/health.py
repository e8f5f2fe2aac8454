"""The reaper's two records, its schedule and its last run, and what `status` makes of them."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...execution.health import Health
from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_record, save_record
from ..terminal.quantities import duration, size

PERIOD_MINUTES = 10


class Schedule(NamedTuple):
    time: float
    by: str
    arguments: Sequence[str] = ()


class LastRun(NamedTuple):
    time: float
    ended: int = 0
    freed: int = 0
    survivors: Sequence[int] = ()
    over_limit: int = 0
    error: str | None = None

    def save(self, home: Path) -> None:
        save_record(data_folder(home) / "reap-last-run.json", self)


def schedule_file(home: Path) -> Path:
    return data_folder(home) / "reap-schedule.json"


def report(home: Path) -> Health:
    schedule = load_record(schedule_file(home), Schedule, "`reap --install-cron` writes it anew")
    run = load_record(data_folder(home) / "reap-last-run.json", LastRun, "`reap --apply` writes it anew")
    now, problems, done = time.time(), [], "never run"
    if schedule and (silence := now - max(schedule.time, run.time if run else 0)) > 3 * PERIOD_MINUTES * 60:
        runner = "the cron daemon" if schedule.by == "cron" else "the gateway, which fires Hermes's cron jobs,"
        remedy = f"check that {runner} is running, then repeat `reap --install-cron`"
        problems.append(f"the scheduled reaper has not run for {duration(silence)}; {remedy}")
    if run:
        result = f"ended {run.ended} and freed {size(run.freed)}" if run.ended else "nothing to end"
        done = f"last run {duration(now - run.time)} ago, {'failed' if run.error else result}"
        if run.error:
            problems.append(f"the reaper's last run failed: {run.error}")
        if run.survivors:
            problems.append(f"the reaper could not end pid {', '.join(map(str, run.survivors))}; look at them in `top`")
        if run.over_limit:
            over = f"Hermes stayed {size(run.over_limit)} over --max-memory with no idle session left to end"
            problems.append(f"{over}; see `top`, then raise the limit or try `mcp share`")
    planned = f"every {PERIOD_MINUTES}m by {schedule.by}" if schedule else "not scheduled"
    facts = {"schedule": schedule and schedule._asdict(), "last_run": run and run._asdict()}
    return Health(f"{planned}; {done}", problems, facts)
