"""What each scheduled job has cost, and its measured calls a run before and after its routine."""

from collections import defaultdict
from math import fsum, inf
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ...execution.history.export import open_history
from ...execution.history.rows import Damaged, Session
from ...execution.routines.jobs import Jobs
from ...execution.routines.store import AcceptedRoutine, RoutineStore
from ...planner.records import Record

_REMOVED = "(removed)"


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
    """While it had a routine. None if it never had one, or did not run then."""
    saved: JobSaving | None
    is_untouched: bool
    """No routine was ever accepted for it, and it still exists."""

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
    if not (file or (home / "state.db").exists()):
        return []
    jobs, store = Jobs(home), RoutineStore(home)
    routines, handlings = store.routines(), store.handlings()
    runs: dict[str, list[_RunCost]] = defaultdict(list)
    for session in open_history(file or home / "state.db").sessions(jobs.of_session):
        if isinstance(session, Damaged):
            continue
        is_answered = handlings.get(session.row.id) == "answered"
        cost = _RunCost(session.row.started_at or 0) if is_answered else _cost_of(session)
        runs[str(jobs.of_session(session.row.id))] += [cost] * bool(is_answered or cost.model_calls)
    names = {id: job.title for id, job in jobs.by_id.items()}
    costs = [_job_cost(id, names.get(id, _REMOVED), runs[id], routines.get(id), since) for id in runs]
    return sorted((cost for cost in costs if cost.runs), key=lambda cost: (-cost.model_calls, cost.job))


def _job_cost(id: str, name: str, runs: list[_RunCost], routine: AcceptedRoutine | None, since: float) -> JobCost:
    first, last = (routine.first_accepted, routine.removed or inf) if routine else (inf, inf)
    counted = [run for run in runs if run.time >= since]
    before = [run for run in runs if run.time < first]
    after = [run for run in counted if first <= run.time < last]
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
        is_untouched=not routine and name != _REMOVED,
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
