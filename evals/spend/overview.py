"""The first screen of `report`: where the money goes, what is broken, what to do, and what that has saved."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...planner.records import Record
from ..routines.study import JobStudy, study_jobs
from .bill import Bill, SourceSpend, bill_of, spend_by_source
from .jobs import JobCost, Measured, job_costs
from .ledger import DAY_S, WEEK_S, Entry, read_ledger
from .remedies import Remedy, find_remedies

_CALLS_BEFORE_S = 4 * WEEK_S


class TakenRemedy(NamedTuple):
    remedy: Remedy
    time: float


class Outcome(Record):
    """A remedy that was accepted, with what has been measured since."""

    title: str
    unit: str
    """What `measured` counts: a run, a model call or a day."""
    measured: Measured | None


class Overview(Record):
    spend: Sequence[SourceSpend] = ()
    auxiliary_spend: Sequence[SourceSpend] = ()
    """Hermes's side calls, which it records apart from its sessions."""
    bill: Bill | None = None
    jobs: Sequence[JobCost] = ()
    remedies: Sequence[Remedy] = ()
    outcomes: Sequence[Outcome] = ()


def overview(
    home: Path, since: float = 0, taken: Sequence[TakenRemedy] = (), studies: Sequence[JobStudy] | None = None
) -> Overview:
    """Works out the first screen. `since` limits the totals; the remedies always rest on the last four weeks."""
    entries = read_ledger(home)
    jobs, counted = job_costs(home, entries, since=since), [entry for entry in entries if entry.time >= since]
    spend = spend_by_source(counted)
    routines = [
        Outcome(title=f"The routine of {job.name}", unit="run", measured=job.saved) for job in jobs if job.saved
    ]
    return Overview(
        spend=[row for row in spend if not row.is_auxiliary],
        auxiliary_spend=[row for row in spend if row.is_auxiliary],
        bill=bill_of(counted, {job.job: job.name for job in jobs}),
        jobs=jobs,
        remedies=find_remedies(home, entries, jobs, study_jobs(home) if studies is None else studies),
        outcomes=[*routines, *(_outcome(*remedy, entries) for remedy in taken)],
    )


def _outcome(remedy: Remedy, time: float, entries: Sequence[Entry]) -> Outcome:
    if remedy.job:
        of = [entry for entry in entries if entry.job == remedy.job and entry.time > time - WEEK_S]
    else:
        chats = (entry for entry in entries if not entry.job and remedy.source in (None, entry.source))
        of = [entry for entry in chats if entry.time > time - _CALLS_BEFORE_S]
    before, after = [entry for entry in of if entry.time < time], [entry for entry in of if entry.time >= time]
    if remedy.job:  # A paused job has no runs to count.
        sizes = (max((time - before[0].time) / DAY_S, 1) if before else 0, max(entries[-1].time - time, 0) / DAY_S)
    else:
        sizes = (sum(entry.calls for entry in before), sum(entry.calls for entry in after))
    unit = "day" if remedy.job else "model call"
    return Outcome(title=remedy.title, unit=unit, measured=Measured.of(before, after, sizes))
