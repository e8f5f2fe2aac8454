"""The state of the scheduled jobs and their routines, for `status`."""

import os
import time
from pathlib import Path

from ...execution.health import Health
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...policy.settings.flags import Flags

MAX_BROKEN = 10
NOTICE_LIFE_S = 7 * 86_400


def _broken_jobs(home: Path) -> list[str]:
    if not (home / "cron" / "jobs.json").exists():
        return []
    from ...evals.spend.health import find_faults  # Slow to load.
    from ...execution.routines.jobs import Jobs

    jobs, faults = Jobs(home).by_id, find_faults(home, traces=False)
    said = [f"job {jobs[id].title}: {fault.what}" for id, fault in faults.items() if jobs[id].enabled]
    said[MAX_BROKEN:] = [f"{len(said) - MAX_BROKEN} more jobs are broken"] * (len(said) > MAX_BROKEN)
    return [f"{text}; `report` has the cost and the remedy" for text in said]


def report(home: Path) -> Health:
    problems = _broken_jobs(home)
    if not (data_folder(home) / "routines.db").exists():
        return Health("no routine", problems)
    from ...execution.routines.store import RoutineStore  # Slow to load.

    store = RoutineStore(home)
    in_force = [routine for routine in store.routines().values() if not routine.removed]
    for routine, progress in filter(None, (store.load(routine.job) for routine in in_force)):
        recent = [text for told, text in progress.notices if told > time.time() - NOTICE_LIFE_S]
        problems += [f"job {routine.name}: {text.removeprefix('Planner: ')}" for text in recent[-1:]]
        if progress.uncovered:
            problems.append(f"job {routine.name}: a run failed after its steps; their results go with each next run")
    # A service may have flags that neither `.env` nor this shell shows.
    last_turn = next(ReceiptStore(data_folder(home), 1).turns(), None)
    if in_force and (lacking := Flags(os.environ).lacking("WRITE")) and not (last_turn and "WRITE" in last_turn.flags):
        needed = " and ".join(f"{variable}=1" for variable in lacking)
        problems.append(f"routines do not run without {needed}; `setup --jobs` turns that on")
    return Health(f"routines in force: {len(in_force)}" if in_force else "no routine", problems)
