"""The reaper's part of `status`. It reads two small files, and looks at no process."""

import time
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ..terminal.quantities import duration, size
from . import state

_OVERDUE_S = 3 * state.PERIOD_MINUTES * 60


def report(home: Path) -> dict[str, Any]:
    problems: list[str] = []
    schedule, run = (_load(home, "schedule", problems), _load(home, "last-run", problems))
    now = time.time()
    if schedule and (silence := now - max(schedule["time"], run["time"] if run else 0)) > _OVERDUE_S:
        runner = "the cron daemon" if schedule.get("by") == "cron" else "the gateway, which fires Hermes's cron jobs,"
        problems.append(
            f"the scheduled reaper has not run for {duration(silence)}; "
            f"check that {runner} is running, then repeat `reap --install-cron`"
        )
    if run and run.get("error"):
        problems.append(f"the reaper's last run failed: {run['error']}")
    if run and run.get("survivors"):
        problems.append(f"the reaper could not end pid {', '.join(map(str, run['survivors']))}; look at them in `top`")
    if run and run.get("over_limit"):
        problems.append(
            f"Hermes stayed {size(run['over_limit'])} over --max-memory with no idle session left to end; "
            "see `top`, then raise the limit or try `mcp share`"
        )
    planned = f"every {state.PERIOD_MINUTES}m by {schedule.get('by')}" if schedule else "not scheduled"
    done = f"last run {duration(now - run['time'])} ago, {_result(run)}" if run else "never run"
    return {"summary": f"{planned}; {done}", "problems": problems, "schedule": schedule, "last_run": run}


def _load(home: Path, name: state.Name, problems: list[str]) -> dict[str, Any] | None:
    try:
        return state.load(home, name)
    except PlannerError as error:
        problems.append(str(error))
        return None


def _result(run: dict[str, Any]) -> str:
    if run.get("error"):
        return "failed"
    return f"ended {run['ended']} and freed {size(run.get('freed'))}" if run.get("ended") else "nothing to end"
