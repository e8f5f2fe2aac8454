"""Studies every scheduled job in one pass over the history."""

from collections import defaultdict
from pathlib import Path

from ...execution.jobs.job import ModelJob, model_jobs, why_lapsed
from ...execution.jobs.records import ChangedJob
from ...execution.jobs.store import JobStore
from .proposals import JobProposal, JobStudy
from .runs import PastRun, past_run
from .sessions import job_sessions


def propose_job_changes(home: Path, file: Path | None = None) -> list[JobProposal]:
    """The jobs with most to gain come first. `file` is a history to read in place of state.db."""
    jobs = {id: job for id, job in model_jobs(home).items() if job.cron.schedule.kind != "once"}
    changed = {id: as_it_stands(JobStore(home).load(id), job) for id, job in jobs.items()}
    runs: dict[str, list[PastRun]] = defaultdict(list)
    for id, session in job_sessions(home, jobs, file) if jobs else ():
        openings = [change for change in changed[id].changes if change.kind == "opening"] if id in jobs else []
        if id in jobs and (run := past_run(session, jobs[id], openings)):
            runs[id].append(run)
    studies = (JobStudy(jobs[id], changed[id], sorted(runs[id], key=lambda run: run.time)) for id in runs)
    by_job = [list(study.proposals()) for study in studies]
    by_job.sort(key=lambda proposals: -sum(proposal.calls_saved_per_week for proposal in proposals))
    return [proposal for proposals in by_job for proposal in proposals]


def as_it_stands(changed: ChangedJob | None, job: ModelJob) -> ChangedJob:
    """The job's changes, with those that have lapsed marked so, even if no run has noticed yet."""
    changed = changed or ChangedJob(job=job.id, fingerprint=job.fingerprint)
    if why := why_lapsed(changed, job):
        changed = changed.marking(changed.in_force(), "lapsed", why)
    own_script = "" if job.is_order else job.own_script(changed)
    return changed.model_copy(
        update={"fingerprint": job.fingerprint, "is_order": job.is_order, "own_script": own_script}
    )
