"""Changes to scheduled jobs as `reflect` offers them: listed, accepted and removed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from ...evals.jobs.proposals import JobEvidence, JobProposal
from ...evals.jobs.regularities import MIN_RUNS
from ...evals.jobs.study import as_it_stands
from ...execution.jobs.pre_run import CONTROL_EVERY
from ...execution.jobs.records import ChangeKind, OpeningCall
from ...execution.jobs.store import JobStore
from ...planner.records import Record
from ...policy.settings.flags import Flags
from ..terminal.output import one_line
from . import changes, edits
from .health import AcceptedJobChange

_DOES = {
    "skill": "attach the skill {skill}",
    "opening": "run its opening before the model",
    "quiet": f"skip the model on quiet runs, but for one in {CONTROL_EVERY}",
}


class JobOffer(Record):
    """An item of `jobs` in `reflect --json`."""

    id: str
    job: str
    name: str
    kind: ChangeKind
    skill: str | None
    calls: tuple[OpeningCall, ...]
    directory: str | None
    might_write: bool
    needs: str | None
    evidence: JobEvidence
    edit: str
    calls_saved_per_run: float
    calls_saved_per_week: float


def offer_of(home: Path, proposal: JobProposal) -> JobOffer:
    job, change = proposal.job, proposal.change
    before = as_it_stands(JobStore(home).load(job.id), job)
    return JobOffer(
        id=change.id,
        job=job.id,
        name=job.name,
        kind=change.kind,
        skill=change.skill,
        calls=change.calls if change.kind == "opening" else (),
        directory=change.directory,
        might_write=proposal.might_write,
        needs=proposal.needs,
        evidence=proposal.evidence,
        edit=edits.edit_text(job, before, changes.with_change(before, change)),
        calls_saved_per_run=round(proposal.calls_saved_per_run, 2),
        calls_saved_per_week=round(proposal.calls_saved_per_week, 1),
    )


def accept_all(home: Path, proposals: Sequence[JobProposal], flags: Flags) -> tuple[list[str], list[str]]:
    """The ids that were accepted, and why each other was left."""
    accepted: list[str] = []
    left: list[str] = []
    for proposal in proposals:
        id = proposal.change.id
        if lacking := flags.lacking("WRITE"):
            left.append(f"{id} changes a job, which needs {' and '.join(f'{variable}=1' for variable in lacking)}")
        elif proposal.might_write:
            left.append(f"{id} runs a command that might write; read it, then `reflect --accept {id}`")
        elif proposal.needs and proposal.needs not in accepted:
            left.append(f"{id} needs {proposal.needs} first")
        else:
            changes.accept(home, proposal, flags)
            accepted.append(id)
    return accepted, left


def offer_lines(offers: Sequence[JobOffer], accepted: Sequence[AcceptedJobChange], has_jobs: bool) -> Iterator[str]:
    if offers:
        yield from ("", "Proposed changes to scheduled jobs")
    elif has_jobs and not accepted:
        yield from ("", f"No change to a scheduled job to propose. It takes {MIN_RUNS} runs that begin alike.")
    for (job, name), of_job in groupby(offers, lambda offer: (offer.job, offer.name)):
        yield f"  {one_line(name, 80)} (job {job})"
        for offer in of_job:
            does = _DOES[offer.kind].format(skill=offer.skill)
            yield f"    {offer.id}  {does}: saves about {offer.calls_saved_per_week:,.0f} model calls a week"
            yield f"      evidence: {offer.evidence.summary}"
            if offer.calls:
                yield f"      runs with nobody asked, in {offer.directory}:"
                yield from _call_lines(offer.calls, "        ")
            if offer.might_write:
                yield "      that might write, so `--accept all` leaves it to you"
            yield f"      needs: {offer.needs}" if offer.needs else f"      edit: {offer.edit}"
    if shown := [change for change in accepted if change.state != "replaced"]:
        yield from ("", "Accepted changes to jobs (`reflect --remove ID` takes one back)")
    for change in shown:
        state = f"{change.state}, as {change.reason}" if change.reason else change.state
        yield f"  {change.id}  {one_line(change.name, 40)}: {_DOES[change.kind].format(skill=change.skill)} ({state})"
        yield from _call_lines(change.calls if change.kind == "opening" else (), "    ")


def _call_lines(calls: Sequence[OpeningCall], indent: str) -> Iterator[str]:
    """In full, with each line of a command on a line of its own."""
    for call in calls:
        first, *rest = call.text.split("\n")
        yield from (indent + first, *(f"{indent}> {line}" for line in rest))
