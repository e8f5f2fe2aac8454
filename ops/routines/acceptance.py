"""A person accepts or removes a routine, or one of its chosen silences. Each leaves a receipt."""

import time
from collections.abc import Sequence
from pathlib import Path

from ...evals.routines.proposals import Proposal, RoutineProposal, SilenceProposal
from ...evals.routines.study import JobStudy, study_jobs
from ...execution.authority.governed import GovernedAction, recorded
from ...execution.routines.store import AcceptedRoutine, Progress, RoutineStore
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError, Refusal
from ...planner.graph import Plan, Task
from ...policy.settings.flags import Flags


class RoutineAction(GovernedAction):
    capability: str = "routine_change"
    job: str
    routine: str
    steps: Sequence[Task] | None = None


def require_flag(flags: Flags) -> None:
    if lacking := flags.lacking("WRITE"):
        needed = " and ".join(f"{variable}=1" for variable in lacking)
        raise Refusal(f"a routine needs {needed}; `setup --jobs` turns that on")


def accept(home: Path, chosen: Sequence[tuple[Proposal, JobStudy]], actor: str, file: Path | None = None) -> None:
    """The routines come first, since a silence needs its job's."""
    routines = {proposal.job: proposal.id for proposal, _ in chosen if isinstance(proposal, RoutineProposal)}
    plans = {study.job.id: study.plan for _, study in chosen if study.job.id in routines and study.plan is not None}
    for study in study_jobs(home, file, plans=plans) if plans else ():
        grant(home, routines[study.job.id], study, actor, f"learned from {len(study.sessions)} runs")
    for proposal, study in chosen:
        if isinstance(proposal, SilenceProposal):
            _choose_silence(home, study, proposal, actor)


def _choose_silence(home: Path, study: JobStudy, proposal: SilenceProposal, actor: str) -> None:
    store = RoutineStore(home)
    routine = store.routines().get(proposal.job)
    if not routine or routine.removed or routine.plan != study.plan:
        raise Refusal(f"{proposal.id} needs the job's routine; `reflect` shows it, so accept that first")
    reason = f"the operator wants no word of this result, of which the model spoke {proposal.spoken_runs} times"
    with recorded(data_folder(home), _action(routine, proposal.id, actor, "accept", reason)):
        store.put(routine.model_copy(update={"silences": (*routine.silences, study.silences[proposal.id])}))


def grant(home: Path, id: str, study: JobStudy, actor: str, reason: str) -> None:
    """It replaces the job's earlier routine, and what that had learned."""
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
    action = _action(routine, id, actor, "accept", reason).model_copy(update={"rung": "trust", "steps": plan.tasks})
    with recorded(data_folder(home), action):
        store.put(routine, study.progress if study.recent.latest else Progress(read_until=now))


def remove(home: Path, id: str, actor: str) -> None:
    """The job is as it was, since it was never edited."""
    store = RoutineStore(home)
    for routine in (routine for routine in store.routines().values() if not routine.removed):
        others = tuple(silence for silence in routine.silences if silence.id != id)
        if id == routine.id or others != routine.silences:
            change = {"removed": time.time(), "silences": ()} if id == routine.id else {"silences": others}
            with recorded(data_folder(home), _action(routine, id, actor, "remove", "a person removed it")):
                store.put(routine.model_copy(update=change))
            return
    raise PlannerError(f"{id!r} is not in force; `reflect` lists the routines that are")


def _action(routine: AcceptedRoutine, id: str, actor: str, verb: str, reason: str) -> RoutineAction:
    return RoutineAction(
        actor=actor, asked=f"reflect --{verb} {id}", decision=verb, reason=reason, job=routine.job, routine=routine.id
    )
