"""What a routine would have done in past runs, decided by the code that decides a live run."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ...execution.history.export import open_history
from ...execution.history.rows import Damaged
from ...execution.history.runs import run_of
from ...execution.routines.jobs import Jobs
from ...execution.routines.permission import may_be_a_step
from ...execution.routines.store import RoutineStore
from ...planner.calls import Call
from ...planner.graph import Plan
from ...planner.records import Record
from ...planner.routines.binding import bind
from ...planner.routines.evidence import Experience
from ...planner.routines.routine import (
    MIN_RUNS_FOR_FEWER_TOOLS,
    Answer,
    Routine,
    Steps,
    Wake,
    count_unchecked,
    judge_control,
    next_move,
    tools_to_offer,
)
from ...planner.routines.runs import STEP_ID, Run, is_own
from ...planner.routines.steps import RecentRuns, learn_steps

MAX_RUNS_KEPT = 5_000
UNKNOWN_RESULT = "the model did not make this step, so its result is not known"


class ReplayedRun(Record):
    """An item of `runs` in `replay --runs --json`."""

    session: str
    job: str
    calls_saved: int = 0
    """The model's first calls that the steps stand for."""
    answer: str | None = None
    tools: list[str] | None = None
    reason: str = "no routine yet"


class Trial(NamedTuple):
    ending: Answer | Wake
    run: Run
    """As it would have been stored, with the steps marked as the routine's own."""
    calls_saved: int
    tools: frozenset[str] | None


class Trials:
    """Tries routines on one job's past runs. The history stands in for the tools."""

    def __init__(self) -> None:
        self._skills: dict[str, Call] = {}

    def of(self, routine: Routine, experience: Experience, past: Run) -> Trial:
        steps = bind(routine.plan.tasks, past)
        # A skill that the model did not load in this run still read as it did in the last.
        self._skills |= {step.meaning.key: step.made for step in steps if step.is_skill and step.made}
        results = [step.made or self._skills.get(step.meaning.key) for step in steps]
        run = replace(past, calls=(), answer=None, is_silent=False)
        while isinstance(move := next_move(routine, experience, run, lambda step: None), Steps):
            made = zip(move.calls, results[len(run.calls) :], strict=False)
            known = [call._replace(id=STEP_ID, result=result.result) for call, result in made if result]
            if len(known) < len(move.calls):
                move = Wake(UNKNOWN_RESULT)
                break
            run = replace(run, calls=(*run.calls, *known))
        own = {step.meaning.key for step in steps[: len(run.calls)]}
        marked = [
            call._replace(id=STEP_ID) if key in own and past.keys.index(key) == place else call
            for place, (key, call) in enumerate(zip(past.keys, past.calls, strict=True))
        ]
        rounds = {call.round for call in marked if is_own(call)} - {call.round for call in marked if not is_own(call)}
        saved = next(round for round in count(1) if round not in rounds) - 1
        if isinstance(move, Answer):
            run = replace(run, calls=tuple(filter(is_own, marked)), answer=move.text, handling="answered")
        else:
            run = replace(past, calls=tuple(marked), handling="carried" if experience.uncovered else past.handling)
        return Trial(move, run, saved, tools_to_offer(routine, experience, past))


class JobReplay:
    """Replays one job run by run, as if `reflect --accept all` had followed each."""

    def __init__(self, job: str) -> None:
        self._job, self._trials, self._recent = job, Trials(), RecentRuns()
        self._routine: Routine | None = None
        self._experience = Experience()
        self._taught: deque[Run] = deque(maxlen=MAX_RUNS_KEPT)

    def add(self, past: Run) -> ReplayedRun:
        if not (routine := self._routine):
            self._learn(past)
            return ReplayedRun(session=past.session, job=self._job)
        ending, run, saved, tools = self._trials.of(routine, self._experience, past)
        count_unchecked(routine, self._experience, run, ending)
        if isinstance(ending, Wake) and ending.control and run.answer is not None and not run.handling:
            judge_control(routine, self._experience, run)
        self._learn(run)
        return ReplayedRun(
            session=past.session,
            job=self._job,
            calls_saved=saved,
            answer=ending.text if isinstance(ending, Answer) else None,
            tools=None if tools is None else sorted(tools),
            reason="a known answer" if isinstance(ending, Answer) else ending.reason,
        )

    def _learn(self, run: Run) -> None:
        self._recent.add(run)
        if run.handling == "answered":
            return
        self._taught.append(run)
        in_force = self._routine.plan if self._routine else None
        if (plan := plan_for(self._recent, in_force)) is None or plan is in_force:
            self._experience.learn(in_force.tasks if in_force else (), run)
            return
        self._routine, self._experience = Routine(plan=plan), Experience(unchecked=self._experience.unchecked)
        for taught in self._taught:
            self._experience.learn(plan.tasks, taught)


def plan_for(recent: RecentRuns, in_force: Plan | None) -> Plan | None:
    """The steps to propose: `in_force` itself while its steps still hold, in any words, and None if it is too early."""
    plan = learn_steps(recent, may_be_a_step)
    if not plan.tasks and len(recent.latest) < MIN_RUNS_FOR_FEWER_TOOLS:
        return None

    def meaning(of: Plan) -> list[object]:
        return [(step.meaning.key, step.task.needs) for step in bind(of.tasks, recent.latest[-1])]

    if in_force is None or meaning(in_force)[: len(plan.tasks)] != meaning(plan):
        return plan
    if len(in_force.tasks) <= len(plan.tasks):
        return in_force if len(in_force.tasks) == len(plan.tasks) else plan
    # A few strays in a row are no reason to give up a step, with all the evidence that rests on it.
    whole = sum(sum(bool(s.made) for s in bind(in_force.tasks, run)) == len(in_force.tasks) for run in recent.latest)
    return in_force if whole >= len(recent.latest) / 2 else plan


def replay_runs(home: Path, path: Path) -> Iterator[ReplayedRun]:
    """Every run of every job in a history, oldest first, even of a job that was paused or removed since."""
    jobs, handlings = Jobs(home), RoutineStore(home).handlings()
    replays: dict[str, JobReplay] = {}
    for session in open_history(home, path).sessions(jobs.of_session, by_time=True):
        if not isinstance(session, Damaged) and (job := jobs.of_session(id := session.row.id)):
            run = run_of(session, handlings.get(id, ""))
            replay = replays.get(job) or replays.setdefault(job, JobReplay(job))
            yield replay.add(run) if run else ReplayedRun(session=id, job=job, reason="it cannot be read whole")
