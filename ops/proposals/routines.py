"""A job's routine and its chosen silences, as proposals."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...evals.routines.study import JobStudy, Proposal, RoutineProposal, SilenceProposal, proposals_of, study_jobs
from ...execution.receipts.store import recorded
from ...execution.routines.store import AcceptedRoutine, Progress, RoutineStore
from ...planner.errors import PlannerError, Refusal
from ...planner.graph import Plan
from ...policy.settings.flags import Flags
from ..routines.text import routine_lines, step_lines
from .kind import Change, Kind, Listing, one


class Routines(Kind):
    prefixes = ("routine-", "silence-")
    edits_a_file = False

    def listing(self, details: bool) -> Listing:
        studies = study_jobs(self.home, self.history)
        jobs = [proposal for proposal, _ in proposals_of(studies).values()]
        in_force = [routine for routine in RoutineStore(self.home).routines().values() if not routine.removed]
        covered = {item.job for item in jobs} | {routine.job for routine in in_force}
        others = [study.why_not() for study in studies if study.job.id not in covered]
        data = {"jobs": jobs, "accepted_jobs": in_force, "other_jobs": others}
        lines = routine_lines(jobs, in_force, others, details)
        if jobs and Flags(os.environ).lacking("WRITE"):
            lines += ["", "Routines are turned off. `setup --jobs` turns them on, and offers these."]
        return Listing(lines, data, bool(jobs))

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        if lacking := _lacking_flags():
            raise Refusal(lacking)
        offered = proposals_of(study_jobs(self.home, self.history))
        return self.accept_studied([one(id, offered) for id in sorted(ids)])

    def accept_safe(self) -> Iterator[Change | Refusal]:
        offered = proposals_of(study_jobs(self.home, self.history))
        routines = {id: pair for id, pair in offered.items() if isinstance(pair[0], RoutineProposal)}
        if lacking := _lacking_flags():
            yield from (Refusal(f"{id}: {lacking}") for id in routines)
        else:
            yield from self.accept_studied([*routines.values()])
        for id in (id for id in offered if id not in routines):
            yield Refusal(f"{id} drops messages, so it is accepted only by its id")

    def accept_studied(self, chosen: Sequence[tuple[Proposal, JobStudy]]) -> Iterator[Change]:
        """Accepts the routines first, and then the silences, since each of those needs its job's routine."""
        routines = {proposal.job: proposal for proposal, _ in chosen if isinstance(proposal, RoutineProposal)}
        plans = {study.job.id: study.plan for _, study in chosen if study.job.id in routines and study.plan is not None}
        store = RoutineStore(self.home)
        for study in study_jobs(self.home, self.history, plans=plans) if plans else ():
            grant(self.home, routines[study.job.id].id, study, f"learned from {len(study.sessions)} runs")
        yield from (Change(routine.id, store.path, [*_writing_steps(routine)]) for routine in routines.values())
        for silence, study in ((p, study) for p, study in chosen if isinstance(p, SilenceProposal)):
            routine = store.routines().get(silence.job)
            if not routine or routine.removed or routine.plan != study.plan:
                raise Refusal(f"{silence.id} needs the job's routine; `reflect` shows it, so accept that first")
            reason = f"the operator wants no word of this result, of which the model spoke {silence.spoken_runs} times"
            with _recorded(self.home, routine, silence.id, "accept", reason):
                store.put(routine.model_copy(update={"silences": (*routine.silences, study.silences[silence.id])}))
            yield Change(silence.id, store.path)

    def remove(self, id: str) -> Change:
        """Removes a routine or a silence. The job is then as it was, since it was never edited."""
        store = RoutineStore(self.home)
        for routine in (routine for routine in store.routines().values() if not routine.removed):
            others = tuple(silence for silence in routine.silences if silence.id != id)
            if id == routine.id or others != routine.silences:
                change = {"removed": time.time(), "silences": ()} if id == routine.id else {"silences": others}
                with _recorded(self.home, routine, id, "remove", "a person removed it"):
                    store.put(routine.model_copy(update=change))
                return Change(id, store.path)
        raise PlannerError(f"{id!r} is not in force; `reflect` lists the routines that are")


def grant(home: Path, id: str, study: JobStudy, reason: str, actor: str = "") -> None:
    """Stores the routine. It replaces the job's earlier routine, and what that had learned."""
    store, now, plan = RoutineStore(home), time.time(), study.plan or Plan()
    earlier = store.routines().get(study.job.id)
    routine = AcceptedRoutine(
        id=id,
        job=study.job.id,
        name=study.job.title,
        plan=plan,
        silences=study.in_force.silences if study.in_force and study.in_force.plan == plan else (),
        scripts=study.scripts() if study.recent.latest else {},
        accepted=now,
        first_accepted=earlier.first_accepted if earlier else now,
    )
    steps = plan.model_dump(mode="json")["tasks"]
    with _recorded(home, routine, id, "accept", reason, actor=actor, rung="trust", steps=steps):
        store.put(routine, study.progress if study.recent.latest else Progress(read_until=now))


def _recorded(
    home: Path, routine: AcceptedRoutine, id: str, verb: str, reason: str, **more: object
) -> AbstractContextManager[str]:
    about = {"asked": f"reflect --{verb} {id}", "job": routine.job, "routine": routine.id}
    return recorded(home, capability="routine_change", decision=verb, reason=reason, **about, **more)


def _lacking_flags() -> str:
    needed = " and ".join(f"{variable}=1" for variable in Flags(os.environ).lacking("WRITE"))
    return needed and f"a routine needs {needed}; `setup --jobs` turns that on"


def _writing_steps(routine: RoutineProposal) -> Iterator[str]:
    if routine.might_write:
        yield f"{routine.id} ({routine.name}) now runs with nobody asked, in {routine.directory}:"
        yield from (f"  {line}" for step in routine.steps if step.effect != "read" for line in step_lines(step))
