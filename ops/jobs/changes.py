"""The life of a change to a job: a person accepts or removes it, or it ends by itself. Each leaves a receipt."""

import time
from pathlib import Path

from ...evals.jobs.proposals import JobProposal
from ...evals.jobs.study import as_it_stands
from ...execution.authority.governed import GovernedAction, Grounds, recorded
from ...execution.hermes.cron import read_jobs
from ...execution.jobs.job import model_jobs, script_name, why_lapsed
from ...execution.jobs.records import ChangedJob, ChangeState, JobChange, LastOpening
from ...execution.jobs.store import JobStore
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError, Refusal
from ...policy.settings.flags import Flags
from ..terminal.person import operator
from . import edits


class JobAction(GovernedAction):
    capability: str = "job_change"
    job: str
    changes: tuple[JobChange, ...]


def with_change(changed: ChangedJob, change: JobChange) -> ChangedJob:
    """A new opening replaces the old one, and what was known of the old one's outputs."""
    replaced = {"opening": ("opening", "quiet"), "quiet": ("quiet",)}.get(change.kind, ())
    changed = changed.marking([old for old in changed.changes if old.kind in replaced], "replaced", change.id)
    # An opening that has ended still explains the runs that it began.
    kept = [
        old for old in changed.changes if old.id != change.id and (old.state == "in force" or old.kind == "opening")
    ]
    return changed.model_copy(update={"changes": (*kept, change)})


def accept(home: Path, proposal: JobProposal, flags: Flags) -> None:
    if lacking := flags.lacking("WRITE"):
        raise Refusal(f"a change to a job needs {' and '.join(f'{variable}=1' for variable in lacking)}")
    store, change = JobStore(home), proposal.change
    end_if_lapsed(home, proposal.job.id)
    with store.changing():
        job = model_jobs(home).get(proposal.job.id)
        if not job or job.fingerprint != proposal.job.fingerprint:
            raise Refusal("the job has just been edited; run `reflect` again")
        before = as_it_stands(store.load(job.id), job)
        if proposal.needs and proposal.needs not in [accepted.id for accepted in before.in_force()]:
            raise Refusal(f"{change.id} needs the job's opening; read and accept {proposal.needs} first")
        after = with_change(before, change.model_copy(update={"accepted": time.time()}))
        grounds: Grounds = {"source": "history", **proposal.evidence.model_dump()}
        action = JobAction(
            actor=operator(),
            asked=f"reflect --accept {change.id}",
            rung="trust" if change.kind == "opening" else None,
            decision="accept",
            reason=proposal.evidence.summary,
            evidence=(grounds,),
            job=job.id,
            changes=(change,),
        )
        with recorded(data_folder(home), action):
            # Stored first: after a crash, `--remove` must know what to restore.
            store.save(after)
            try:
                edits.apply(home, job, before, after)
            except BaseException:
                store.save(before)
                edits.apply(home, model_jobs(home).get(job.id, job), after, before)
                raise
            if change.kind == "quiet":
                store.save_opening(job.id, LastOpening())


def remove(home: Path, id: str) -> list[JobChange]:
    """Returns what went: the skipping of quiet runs goes with its opening."""
    store = JobStore(home)
    stored = filter(None, map(store.load, store.ids()))
    job_id = next((changed.job for changed in stored if id in [change.id for change in changed.changes]), None)
    if not job_id:
        raise PlannerError(f"no job has the change {id!r}; `reflect` lists those that were accepted")
    end_if_lapsed(home, job_id)
    with store.changing():
        if not (before := store.load(job_id)):
            return []
        gone = [change for change in before.changes if change.id == id]
        if before.the("opening") in gone:
            gone += before.in_force("quiet")
        after = before.model_copy(update={"changes": tuple(kept for kept in before.changes if kept not in gone)})
        reason = "a person removed it"
        _narrow(
            home,
            before,
            after,
            JobAction(
                actor=operator(),
                asked=f"reflect --remove {id}",
                decision="remove",
                reason=reason,
                job=job_id,
                changes=tuple(gone),
            ),
        )
    return gone


def end_if_lapsed(home: Path, job_id: str) -> None:
    store = JobStore(home)
    with store.changing():
        before = store.load(job_id)
        if before and (lapsed := before.in_force()) and (why := why_lapsed(before, model_jobs(home).get(job_id))):
            _end(home, before, lapsed, "lapsed", why)


def end_skipping(home: Path, job_id: str, why: str) -> None:
    store = JobStore(home)
    with store.changing():
        if (before := store.load(job_id)) and (quiet := before.in_force("quiet")):
            _end(home, before, quiet, "ended", why)


def _end(home: Path, before: ChangedJob, changes: list[JobChange], state: ChangeState, why: str) -> None:
    action = JobAction(actor="planner", asked="", decision=state, reason=why, job=before.job, changes=tuple(changes))
    _narrow(home, before, before.marking(changes, state, why), action)


def _narrow(home: Path, before: ChangedJob, after: ChangedJob, action: JobAction) -> None:
    job = model_jobs(home).get(before.job)
    with recorded(data_folder(home), action):
        if job:
            edits.apply(home, job, before, after)
        elif not any(other.script == script_name(before.job) for other in read_jobs(home)):
            (home / "scripts" / script_name(before.job)).unlink(missing_ok=True)
        JobStore(home).save(after)
