"""The state of the changes to scheduled jobs, for `status` and `reflect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...execution.jobs.job import model_jobs, why_lapsed
from ...execution.jobs.records import ChangeKind, OpeningCall, file_stamp
from ...execution.jobs.store import JobStore
from ...planner.records import Record


class AcceptedJobChange(Record):
    id: str
    job: str
    name: str
    kind: ChangeKind
    skill: str | None
    calls: tuple[OpeningCall, ...]
    state: str
    """`in force`, or `lapsed`, `ended`, `replaced` or `suspended`."""
    reason: str | None


def accepted_changes(home: Path) -> Iterator[AcceptedJobChange]:
    store = JobStore(home)
    jobs = model_jobs(home) if store.ids() else {}
    for changed in filter(None, map(store.load, store.ids())):
        job = jobs.get(changed.job)
        for change in changed.changes:
            state: str = change.state
            reason, edited = change.reason, [path for path, was in change.watched.items() if file_stamp(path) != was]
            if state == "in force" and (reason := why_lapsed(changed, job)):
                state = "lapsed"
            elif state == "in force" and edited:
                state, reason = "suspended", f"{edited[0]} has changed, so every run calls the model"
            fields = {"id": change.id, "kind": change.kind, "skill": change.skill, "calls": change.calls}
            name = job.name if job else "(removed)"
            yield AcceptedJobChange.model_validate(
                {**fields, "job": changed.job, "name": name, "state": state, "reason": reason}
            )


def report(home: Path) -> dict[str, Any]:
    changes = list(accepted_changes(home))
    in_force = [change for change in changes if change.state == "in force"]
    problems = [
        f"job {change.job}, {change.id}: {change.state}, as {change.reason}; `reflect --remove {change.id}` clears this"
        for change in changes
        if change.state not in ("in force", "replaced")
    ]
    jobs = len({change.job for change in in_force})
    summary = f"changes in force: {len(in_force)}, in jobs: {jobs}" if in_force else "none changed"
    return {"summary": summary, "in_force": len(in_force), "problems": problems}
