"""What the operator is sent, having agreed in `setup`: word of a job that starts to fail, and now and then a remedy."""

import time
from pathlib import Path
from typing import NamedTuple

from ...evals.spend import wording as say
from ...evals.spend.health import find_faults
from ...evals.spend.ledger import DAY_S, WEEK_S
from ...evals.spend.overview import overview
from ...execution.routines.jobs import Jobs
from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_record, save_record

WORTH_A_SHARE = 0.1
"""Of the week's bill."""


class _Told(NamedTuple):
    failing: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()
    """The job or the setting of each that was sent. None is sent twice."""
    next_look: float = 0


def due_notices(home: Path) -> list[str]:
    """The notices to send now. Each is given once."""
    path, jobs = data_folder(home) / "notices.json", Jobs(home).by_id
    told = load_record(path, _Told, "delete it") or _Told()
    faults = find_faults(home, traces=False)
    failing = [id for id, fault in faults.items() if fault.health in ("failing", "unanswered") and jobs[id].enabled]
    new = [id for id in failing if id not in told.failing]
    notices = [f"The job {jobs[id].title} is failing: {faults[id].what}. `/planner report` has more." for id in new]
    told = told._replace(failing=tuple(failing))
    if time.time() >= told.next_look:
        found = overview(home)
        floor = WORTH_A_SHARE * say.size(found.bill, found.bill.weeks[-1]) if found.bill else 0
        worth = (r for r in found.remedies if found.bill and say.size(found.bill, r.saving) >= floor > 0)
        if remedy := next((r for r in worth if f"{r.kind} {r.job or r.id}" not in told.remedies), None):
            command = remedy.command if remedy.needs_setup else f"/planner accept {remedy.id}"
            notices.append(f"{say.remedy(remedy)}. To do that: {command}")
            told = told._replace(remedies=(*told.remedies, f"{remedy.kind} {remedy.job or remedy.id}"))
        told = told._replace(next_look=time.time() + (WEEK_S if remedy else DAY_S))
    save_record(path, told)
    return notices
