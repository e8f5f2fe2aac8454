"""What each scheduled job has cost, whether that jumped, and what its routine was measured to save."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from math import inf
from pathlib import Path
from statistics import fmean, median

from ...execution.history.export import Source, open_history
from ...execution.history.runs import runs_of
from ...execution.routines.jobs import Jobs
from ...execution.routines.store import AcceptedRoutine, RoutineStore
from ...planner.records import Record
from .bill import Cost
from .health import Fault, Health, find_faults
from .ledger import WEEK_S, Entry, by_job, usd_of

JUMP = 1.8
_DAYS_LOOKED_AT, _MIN_DAYS_BEFORE, _RUNS_BEFORE = 28, 3, 200


class Measured(Record):
    """What a remedy has saved: the runs or calls since it, each against the mean one before it."""

    before: Cost
    after: Cost
    times: int
    saved: Cost
    calls_saved: float

    @classmethod
    def of(cls, before: Sequence[Entry], after: Sequence[Entry], sizes: tuple[float, float]) -> "Measured | None":
        if not all(sizes):
            return None
        was, now, times = Cost.of(before, 1 / sizes[0]), Cost.of(after, 1 / sizes[1]), sizes[1]
        # Runs that called no model have no price, and cost nothing.
        now = now.model_copy(update={"usd": 0.0}) if was.usd and not any(entry.calls for entry in after) else now
        usd = None if was.usd is None or now.usd is None else round((was.usd - now.usd) * times, 4)
        calls = sum(entry.calls for entry in before) / sizes[0] * times - sum(entry.calls for entry in after)
        saved = Cost(usd=usd, weight=round((was.weight - now.weight) * times))
        return cls(before=was, after=now, times=round(times), saved=saved, calls_saved=round(calls, 1))


class Jump(Record):
    since: date
    factor: float
    cause: str


class JobFault(Record):
    what: str
    since: date | None
    runs: int
    cost: Cost


class JobCost(Record):
    """An item of `jobs` in `report --json`."""

    job: str
    name: str
    is_active: bool
    """It exists, and is not paused."""
    runs: int
    skipped_runs: int
    """Those that a routine answered."""
    model_calls: int
    tokens: int
    usd: float | None
    weight: int
    health: Health
    fault: JobFault | None
    jump: Jump | None
    saved: Measured | None
    """While it had a routine, even one that was removed since."""

    @property
    def cost(self) -> Cost:
        return Cost(usd=self.usd, weight=self.weight)


def job_costs(home: Path, entries: Sequence[Entry], file: Path | None = None, since: float = 0) -> list[JobCost]:
    """Each job's cost, the costliest first. Faults, jumps and savings look further back than `since`."""
    jobs, store, faults = Jobs(home).by_id, RoutineStore(home), find_faults(home, file)
    history, routines, handlings, costs = open_history(home, file), store.routines(), store.handlings(), []
    # A copied history comes without the list of jobs, so those that have run lately are taken to exist.
    is_listed = (home / "cron" / "jobs.json").exists()
    for id, every in ({id: list[Entry]() for id in faults} | by_job(entries)).items():
        job, fault, counted = jobs.get(id), faults.get(id), [entry for entry in every if entry.time >= since]
        name = job.title if job else f"{routines[id].name if id in routines else id}{' (removed)' * is_listed}"
        has_run_lately = bool(every) and every[-1].time > entries[-1].time - WEEK_S
        sessions = {entry.session for entry in counted}
        cost = JobCost(
            job=id,
            name=name,
            is_active=job.enabled if job else has_run_lately and not is_listed,
            runs=len(sessions),
            skipped_runs=sum(handlings.get(session) == "answered" for session in sessions),
            model_calls=round(sum(entry.calls for entry in counted)),
            tokens=round(sum(entry.tokens for entry in counted)),
            **Cost.of(counted).model_dump(),
            health=fault.health if fault else "ok",
            fault=fault and _priced(fault, every),
            jump=_jump(history, every, entries[-1].time) if every else None,
            saved=_measured(routines[id], every) if id in routines else None,
        )
        costs += [cost] * bool(counted or (fault and cost.is_active))
    return sorted(costs, key=lambda cost: (-(cost.usd or 0), -cost.weight, cost.job))


def _priced(fault: Fault, entries: Sequence[Entry]) -> JobFault:
    sessions = set(fault.sessions)
    spoilt = [entry for entry in entries if entry.session in sessions]
    since = date.fromtimestamp(spoilt[0].time) if spoilt else None
    return JobFault(what=fault.what, since=since, runs=len(sessions), cost=Cost.of(spoilt))


def _measured(routine: AcceptedRoutine, entries: Sequence[Entry]) -> Measured | None:
    before = [entry for entry in entries if entry.time < routine.first_accepted and entry.calls][-_RUNS_BEFORE:]
    after = [entry for entry in entries if routine.first_accepted <= entry.time < (routine.removed or inf)]
    return Measured.of(before, after, (len(before), len(after)))


def _jump(history: Source, entries: Sequence[Entry], now: float) -> Jump | None:
    """The day from which its daily cost has stayed much higher."""
    days: dict[date, list[Entry]] = defaultdict(list)
    for entry in (entry for entry in entries if entry.calls):
        days[date.fromtimestamp(entry.time)].append(entry)
    # The first day and the present one are only parts of days.
    whole = [day for day in list(days)[1:] if 0 < (date.fromtimestamp(now) - day).days <= _DAYS_LOOKED_AT]
    is_priced = all(usd_of(days[day]) for day in whole)
    totals = [sum((entry.usd or 0) if is_priced else entry.weight for entry in days[day]) for day in whole]

    def gain(split: int) -> float:
        return split * (len(totals) - split) * (fmean(totals[split:]) - fmean(totals[:split])) ** 2

    split = max(range(_MIN_DAYS_BEFORE, len(totals)), key=gain, default=None)
    if split is None or (was := median(totals[:split])) <= 0 or min(median(totals[split:]), totals[-1]) < JUMP * was:
        return None
    # The change may have come late on the day before.
    cause = _cause(history, days[whole[split - 2]], days[whole[split]])
    return Jump(since=whole[split], factor=round(median(totals[split:]) / was, 1), cause=cause)


def _cause(history: Source, before: Sequence[Entry], after: Sequence[Entry]) -> str:
    found: Mapping[str, tuple[str, str | None, str]] = {
        run.session: (run.read_instructions.template, row.model, run.setting)
        for run, row in runs_of(history, {before[-1].session, after[-1].session})
    }
    if len(found) == 2:
        causes = ("its prompt or skills were edited then", "its model changed then", "its context files changed then")
        for cause, was, now in zip(causes, *found.values(), strict=True):
            if was != now:
                return str(cause)
    return "it has run more often since" if len(after) >= JUMP * len(before) else "it was not edited then"
