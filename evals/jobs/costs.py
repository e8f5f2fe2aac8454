"""What each scheduled job has cost, and its measured calls a run before and after it was changed."""

from collections import defaultdict
from datetime import datetime
from math import fsum
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ...execution.history.rows import Session
from ...execution.jobs.job import model_jobs
from ...execution.jobs.pre_run import CAPABILITY
from ...execution.jobs.store import JobStore
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...planner.records import Record
from .sessions import job_sessions

_REMOVED = "(removed)"
_SKIPPED = """
    SELECT json_extract(opening.body, '$.job'), json_extract(opening.body, '$.time')
    FROM entries AS opening JOIN entries AS closing ON closing.receipt = opening.receipt AND closing.phase = 'close'
    WHERE opening.phase = 'open' AND instr(opening.body, '"capability":"' || :capability || '"')
        AND json_extract(closing.body, '$.outcome') = 'skipped'"""


class JobSaving(Record):
    """Its runs since the change, each against the mean run before."""

    calls: float
    seconds: float
    tokens: float
    usd: float | None


class JobCost(Record):
    job: str
    name: str
    runs: int
    """With those that were skipped."""
    skipped_runs: int
    model_calls: int
    tokens: int
    calls_per_run_before: float | None
    calls_per_run_after: float | None
    """Since its first change that is still in force. None if it has none, or has not run since."""
    saved: JobSaving | None
    is_untouched: bool
    """No change to it was ever accepted, and it still exists."""

    @property
    def per_run(self) -> str:
        before, after = self.calls_per_run_before, self.calls_per_run_after
        was = "-" if before is None else f"{before:.2f}"
        return was if after is None else f"{was} before, {after:.2f} after"


class _RunCost(NamedTuple):
    time: float
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0
    usd: float = 0


def job_costs(home: Path, file: Path | None = None, since: float = 0) -> list[JobCost]:
    """Costliest first. Only "before" looks further back than `since`."""
    jobs = model_jobs(home)
    woken: dict[str, list[_RunCost]] = defaultdict(list)
    for id, session in job_sessions(home, jobs, file):
        if (cost := _cost_of(session)).model_calls:
            woken[id].append(cost)
    skipped: dict[str, list[_RunCost]] = defaultdict(list)
    for id, time in ReceiptStore(data_folder(home)).query(_SKIPPED, {"capability": CAPABILITY}):
        skipped[id].append(_RunCost(datetime.fromisoformat(time).timestamp()))
    costs = [
        _job_cost(home, id, jobs[id].name if id in jobs else _REMOVED, [*woken[id], *skipped[id]], since)
        for id in {*woken, *skipped}
    ]
    return sorted((cost for cost in costs if cost.runs), key=lambda cost: (-cost.model_calls, cost.job))


def _job_cost(home: Path, id: str, name: str, runs: list[_RunCost], since: float) -> JobCost:
    store = JobStore(home)
    changed = store.load(id) if id in store.ids() else None
    first = min((change.accepted or 0 for change in (changed.in_force() if changed else ())), default=float("inf"))
    counted = [run for run in runs if run.time >= since]
    before = [run for run in runs if run.time < first]
    after = [run for run in counted if run.time >= first]
    return JobCost(
        job=id,
        name=name,
        runs=len(counted),
        skipped_runs=sum(not run.model_calls for run in counted),
        model_calls=sum(run.model_calls for run in counted),
        tokens=sum(run.tokens for run in counted),
        calls_per_run_before=round(fmean(run.model_calls for run in before), 2) if before else None,
        calls_per_run_after=round(fmean(run.model_calls for run in after), 2) if after else None,
        saved=_saving(before, after) if before and after else None,
        is_untouched=not changed and name != _REMOVED,
    )


def _saving(before: list[_RunCost], after: list[_RunCost]) -> JobSaving:
    def less(field: str) -> float:
        return fmean(getattr(run, field) for run in before) * len(after) - fsum(getattr(run, field) for run in after)

    is_priced = all(run.usd for run in [*before, *after] if run.model_calls)
    usd = round(less("usd"), 4) if is_priced else None
    return JobSaving(
        calls=round(less("model_calls"), 1), seconds=round(less("seconds")), tokens=round(less("tokens")), usd=usd
    )


def _cost_of(session: Session) -> _RunCost:
    row = session.row
    calls = row.api_call_count or sum(message.role == "assistant" for message in session.messages)
    tokens = (row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens)
    started = row.started_at or 0
    seconds = max((row.ended_at or started) - started, 0)
    return _RunCost(started, calls, sum(filter(None, tokens)), seconds, row.estimated_cost_usd or 0)
