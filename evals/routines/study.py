"""Studies each job's past runs, and proposes a routine for it or says why not. It changes nothing."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ...execution.history.export import open_history
from ...execution.history.rows import SessionRow
from ...execution.history.runs import runs_of
from ...execution.installed.cron import CronJob
from ...execution.routines.jobs import Jobs
from ...execution.routines.permission import script_digests
from ...execution.routines.store import AcceptedRoutine, Progress, RoutineStore
from ...planner.graph import Plan, Task
from ...planner.learning import MIN_EXAMPLES, WINDOW
from ...planner.records import Record
from ...planner.routines.binding import bind
from ...planner.routines.evidence import DAY_S, WEEK_S, bounds
from ...planner.routines.guards import MIN_ANSWERS, Unknown, for_a_chosen_silence
from ...planner.routines.results import digest
from ...planner.routines.routine import (
    MIN_RUNS_FOR_FEWER_TOOLS,
    SILENT,
    Answer,
    ChosenSilence,
    Routine,
    known_answer,
    results_text,
    tools_to_offer,
)
from ...planner.routines.runs import Run, is_own
from ...planner.routines.steps import RecentRuns
from ...planner.routines.words import least_usual_first
from ...policy.secrets.redaction import redact, redacted_head
from .estimate import Saving, TriedRun, estimate
from .replay import Trials, plan_for

MAX_RUNS_FOR_PROPOSALS = 12_000
_LEAST_DEPTH = 60
MAX_TRIALS = 30
MAX_ANSWERS_SHOWN = 3
_PREVIEW_CHARS = 300
# Hermes's heading and fence around a script's output would fill a preview.
_FRAME = re.compile(r"^(?:## .*\n.*\n\n)?```$", re.MULTILINE)
# How far back to look for a run from another day, in runs.
_EARLIER = (50, 150, 500, 1_500, 3_000)


class KnownAnswer(Record):
    result: str
    """The start of one such result, redacted."""
    answer: str
    runs: int
    """In which the model dealt with it."""


class RoutineProposal(Record):
    id: str
    job: str
    name: str
    kind: Literal["routine"] = "routine"
    directory: str
    steps: tuple[Task, ...]
    """Each one's `reason` is its evidence."""
    might_write: bool
    answers: tuple[KnownAnswer, ...]
    tools: tuple[str, ...] | None
    runs: int
    """Those that it was learned from."""
    saving: Saving


class SilenceProposal(Record):
    """A proposal to say nothing of a result that the model chatters about. `--accept all` never takes one."""

    id: str
    job: str
    name: str
    kind: Literal["silence"] = "silence"
    result: str
    runs: int
    spoken_runs: int
    dropped: tuple[str, ...]
    """The messages that it would have dropped, each once, the least usual first."""


Proposal = RoutineProposal | SilenceProposal


class NoProposal(Record):
    job: str
    name: str
    reason: str


class JobStudy:
    def __init__(self, job: CronJob, sessions: Sequence[str], accepted: AcceptedRoutine | None) -> None:
        self.job, self.sessions = job, sessions
        self.in_force = accepted if accepted and not accepted.removed else None
        self.recent, self.progress = RecentRuns(), Progress()
        self.plan: Plan | None = None
        self.silences: dict[str, ChosenSilence] = {}
        """Those that `proposals` has offered."""
        later = sessions[max(len(sessions) // 2, MIN_ANSWERS) :]
        self._to_try = set(later[:: -(len(later) // MAX_TRIALS + 1)])
        self._trials, self._tried = Trials(), list[TriedRun]()
        self._first: Run | None = None
        self._last_plain: tuple[Run, SessionRow] | None = None
        self._examples: dict[str, Run] = {}
        """The latest run of each situation that has come up often enough for an answer."""

    def learn(self, run: Run, row: SessionRow) -> None:
        """Tries the routine on a run, and then learns from that run."""
        assert self.plan is not None
        self._first = self._first or run
        if run.answer is not None and not run.handling and run.basis == self.recent.latest[-1].basis:
            if not any(map(is_own, run.calls)):
                self._last_plain = run, row
            if run.session in self._to_try:
                self._try(run, row)
        self.progress.read_until = run.period.start
        situation = self.progress.learn(self.plan.tasks, run)
        if situation and len(self.progress.samples[situation]) >= MIN_ANSWERS:
            self._examples[situation] = run

    def scripts(self) -> dict[str, dict[str, str]]:
        latest = self.recent.latest[-1]
        return script_digests(bind(self.plan.tasks if self.plan else (), latest), latest.place)

    def proposals(self) -> Iterator[Proposal]:
        """The job's routine, unless it is in force as it stands, and then its silences."""
        if self.plan is None:
            return
        is_in_force = self.in_force and (self.in_force.plan, self.in_force.scripts) == (self.plan, self.scripts())
        if not is_in_force and (routine := self.routine()):
            yield routine
        chosen = [silence.situation for silence in self.in_force.silences] if self.in_force else []
        yield from filter(None, (self._silence(run) for key, run in self._commonest() if key not in chosen))

    def routine(self) -> RoutineProposal | None:
        if not self._tried and self._last_plain:  # Too few runs to keep any back.
            self._try(*self._last_plain)
        if self.plan is None or not self._tried:
            return None
        latest, tasks = self.recent.latest, self.plan.tasks
        made = [step.task.id for run in latest for step in bind(tasks, run) if step.made]
        reasons = [f"made in {made.count(task.id)} of the last {len(latest)} runs" for task in tasks]
        tools = tools_to_offer(Routine(plan=self.plan), self.progress, latest[-1])
        return RoutineProposal(
            id=f"routine-{digest(self.job.id, self.plan, self.scripts())[:8]}",
            job=self.job.id,
            name=self.job.title,
            directory=latest[-1].place.start,
            steps=tuple(task.model_copy(update={"reason": why}) for task, why in zip(tasks, reasons, strict=True)),
            might_write=any(task.effect != "read" for task in tasks),
            answers=tuple(
                KnownAnswer(result=self._preview(run), answer=redact(answer.text), runs=len(answer.evidence.support))
                for _, run in self._commonest()
                if (answer := self._answer(run))
            ),
            tools=None if tools is None else tuple(sorted(tools)),
            runs=len(self.sessions),
            saving=estimate(self._tried, self.job.schedule.runs_a_week() or self._past_rate()),
        )

    def why_not(self) -> NoProposal:
        if self.in_force:
            reason = "its routine is in force"
        elif not self.job.enabled:
            reason = "it is paused"
        elif self.job.schedule.kind == "once":
            reason = "it runs only once"
        elif len(self.sessions) < MIN_EXAMPLES:
            reason = f"it has run fewer than {MIN_EXAMPLES} times"
        elif not self.recent.latest:
            reason = "the model has given no answer in its last runs"
        elif len(self.recent.latest) < min(len(self.sessions), MIN_EXAMPLES):
            reason = f"it has had fewer than {MIN_EXAMPLES} answered runs with its present prompt"
        else:
            reason = (
                f"its runs do not start alike, and it takes {MIN_RUNS_FOR_FEWER_TOOLS} to tell which tools it needs"
            )
        return NoProposal(job=self.job.id, name=self.job.title, reason=reason)

    def _try(self, run: Run, row: SessionRow) -> None:
        assert self.plan is not None
        self._tried.append(TriedRun.of(run, row, self._trials.of(Routine(plan=self.plan), self.progress, run)))

    def _past_rate(self) -> float:
        span = self.recent.latest[-1].period.start - (self._first.period.start if self._first else 0)
        return len(self.sessions) * WEEK_S / max(span, WEEK_S)

    def _commonest(self) -> list[tuple[str, Run]]:
        days = [run.period.local // DAY_S for run in self.recent.latest]
        if len(set(days)) == len(days):  # The model takes each day's first run, so no answer would ever be given.
            return []
        current = [(key, run) for key, run in self._examples.items() if run.basis == self.recent.latest[-1].basis]
        return sorted(current, key=lambda example: -len(self.progress.samples[example[0]]))[:MAX_ANSWERS_SHOWN]

    def _answer(self, run: Run) -> Answer | None:
        assert self.plan is not None
        with suppress(Unknown):
            return known_answer(Routine(plan=self.plan), self.progress, bind(self.plan.tasks, run), run)
        return None

    def _silence(self, run: Run) -> SilenceProposal | None:
        assert self.plan is not None
        now, answer = self.progress.situation(None, bind(self.plan.tasks, run), run), self._answer(run)
        if not now.has_results or (answer and answer.text == SILENT):
            return None
        try:
            support = for_a_chosen_silence(self.progress, now).support
        except Unknown:
            return None
        id, spoken = f"silence-{digest(self.job.id, now.key)[:8]}", [s for s in support if s.did == "spoke"]
        self.silences[id] = ChosenSilence(id=id, situation=now.key, limits=tuple(bounds(support)))
        return SilenceProposal(
            id=id,
            job=self.job.id,
            name=self.job.title,
            result=self._preview(run),
            runs=len(support),
            spoken_runs=len(spoken),
            dropped=tuple(map(redact, least_usual_first(spoken))),
        )

    def _preview(self, run: Run) -> str:
        text = results_text(bind(self.plan.tasks if self.plan else (), run), run)
        return redacted_head(_FRAME.sub("", text).strip(), _PREVIEW_CHARS)


def study_jobs(
    home: Path, file: Path | None = None, only: Collection[str] | None = None, plans: Mapping[str, Plan] | None = None
) -> list[JobStudy]:
    """Studies the jobs, or `only` some. `file` is a history to read in place of state.db.

    A proposal rests on a job's latest runs. With `plans`, just those jobs are studied, each with its plan's steps and
    on all of its runs, since an accepted routine must know of every time that the model spoke.
    """
    jobs, store = Jobs(home), RoutineStore(home)
    accepted, handlings = store.routines(), store.handlings()
    history = open_history(home, file)
    sessions = jobs.sessions_in(history.ids_by_time() if jobs.by_id else ())
    only, depth = (plans, 0) if plans else (only, max(MAX_RUNS_FOR_PROPOSALS // (len(jobs.by_id) or 1), _LEAST_DEPTH))
    wanted = {id: job for id, job in jobs.by_id.items() if only is None or id in only}
    studies = {id: JobStudy(job, sessions[id][-depth:], accepted.get(id)) for id, job in wanted.items()}

    def runs(ids: Collection[str]) -> Iterator[tuple[JobStudy, Run, SessionRow]]:
        for run, row in runs_of(history, ids, handlings):
            yield studies[str(jobs.of_session(run.session))], run, row

    active = [study for study in studies.values() if plans or (study.job.enabled and study.job.schedule.kind != "once")]
    for study, run, _ in runs({id for each in active for id in _latest_and_a_few(sessions[each.job.id])}):
        study.recent.add(run)
    for study in active:
        in_force = study.in_force.plan if study.in_force else None
        study.plan = plans[study.job.id] if plans else plan_for(study.recent, in_force)
    planned = [study for study in active if study.plan is not None and study.recent.latest]
    for study, run, row in runs({id for each in planned for id in each.sessions}):
        study.learn(run, row)
    return list(studies.values())


def proposals_of(studies: Sequence[JobStudy]) -> dict[str, tuple[Proposal, JobStudy]]:
    """All proposals by id. The routines that save most come first, and the silences last."""

    def worth(pair: tuple[Proposal, JobStudy]) -> tuple[float, float]:
        return (pair[0].saving.usd or 0, pair[0].saving.tokens) if isinstance(pair[0], RoutineProposal) else (-1, 0)

    found = [(proposal, study) for study in studies for proposal in study.proposals()]
    return {proposal.id: (proposal, study) for proposal, study in sorted(found, key=worth, reverse=True)}


def _latest_and_a_few(sessions: Sequence[str]) -> list[str]:
    return [*sessions[-WINDOW - MIN_EXAMPLES :], *(sessions[-back] for back in _EARLIER if back <= len(sessions))]
