"""Runs a plan's allowed reads in confined workers, wave by wave."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ...planner.calls import Arguments
from ...planner.graph import Task
from ...planner.validation import model_of
from ...policy.authority.ladder import authority_key, is_unasked_read
from ...policy.authority.scope import shown
from ...policy.authority.verdicts import Verdict, judge_task
from ..read.reader import Reader
from ..sandbox.process import Job, NotReady, Workers
from ..sandbox.protocol import Access, Skip
from .boundary import Deadline
from .planned import PlannedTurn
from .screening import GuardCheck, Withheld, screen_text
from .task_run import TaskRun


@dataclass(frozen=True)
class ReadExecutor:
    workers: Workers
    readers: Mapping[str, Reader]
    planned: PlannedTurn
    deadline: Deadline

    def run(self) -> list[TaskRun]:
        runs, verdicts = {run.task.id: run for run in self.planned.runs}, self.planned.verdicts
        guards = GuardCheck(self.planned.situation, self.deadline)
        for wave in self.planned.plan.waves():
            bound = [self._bind(TaskRun(task, runs[task.id].wave), runs) for task in wave if verdicts[task.id].runs]
            runs |= {run.task.id: run for run in bound}
            planned = {task.id: task for task in wave}
            for run in self._run_wave([run for run in bound if run.state == "ready"]):
                runs[run.task.id] = self._screened(run, planned[run.task.id], verdicts[run.task.id], guards)
        return list(runs.values())

    def _run_wave(self, ready: list[TaskRun]) -> list[TaskRun]:
        """Runs tasks that need no other. Those with the same sources share a worker."""
        ended, situation = [], self.planned.situation
        batches: dict[tuple[tuple[str, ...], str | None], list[tuple[TaskRun, Job]]] = defaultdict(list)
        with ExitStack() as connections:
            for run in ready:
                reader = self.readers[run.task.capability]
                try:
                    supplies = reader.supply(situation, self.deadline.left, run.task.arguments)
                except Skip as skip:
                    ended.append(run.then("skipped", str(skip)))
                    continue
                if supplies.connection:
                    connections.enter_context(supplies.connection)
                job = Job(reader.import_name, self._arguments(run.task), supplies)
                sources = situation.scope.roots if supplies.sources is None else tuple(supplies.sources)
                batches[sources, supplies.program].append((run, job))
            for place, (grant, batch) in enumerate(batches.items()):
                try:
                    ended += self._read(batch, *grant)
                except NotReady as reason:
                    if not place:
                        raise
                    ended += [run.then("skipped", str(reason)) for run, _ in batch]  # What was read still serves.
        return ended

    def _bind(self, run: TaskRun, earlier: Mapping[str, TaskRun]) -> TaskRun:
        """Put results in the place of references, and judge the task again as it now stands."""
        task = run.task
        for name, ref in task.refs.items():
            finding = earlier[ref.task].finding
            if not finding or ref.hit >= len(finding.paths):
                return run.then("skipped", f"{ref.task} has no hit {ref.hit + 1}")
            path = shown(finding.paths[ref.hit], self.planned.situation.request.cwd)
            task = task.model_copy(update={"arguments": task.arguments | {name: "./" * path.startswith("~") + path}})
        run = TaskRun(task, run.wave)
        verdict = judge_task(task, self.planned.policy) if earlier[task.id].task.refs else None
        return run.then("refused", verdict.reason) if verdict and not verdict.runs else run.then("ready")

    def _read(self, batch: list[tuple[TaskRun, Job]], sources: Sequence[str], program: str | None) -> list[TaskRun]:
        situation = self.planned.situation
        request = situation.request
        # More could never be briefed, and screening it would cost the turn time.
        max_chars = 2 * situation.host.briefing_limit
        access = Access(situation.scope, request.cwd, request.session, sources, self.deadline.at, max_chars=max_chars)
        results = self.workers.run([job for _, job in batch], access, situation.must_confine, program)
        running = (run.then("running") for run, _ in batch)
        return [
            run.then("skipped", str(result)) if isinstance(result, Skip) else replace(run, finding=result)
            for run, result in zip(running, results, strict=True)
        ]

    def _arguments(self, task: Task) -> Arguments:
        checked = model_of(self.readers[task.capability].arguments).model_validate(task.arguments)
        arguments = checked.model_dump(mode="json")
        if isinstance(arguments.get("path"), str):
            arguments["path"] = self.planned.policy.resolve(arguments["path"])
        return arguments

    def _screened(self, run: TaskRun, planned: Task, verdict: Verdict, guards: GuardCheck) -> TaskRun:
        if not run.finding:
            return run
        was_asked_for = not (planned.refs or is_unasked_read(authority_key(planned)))
        try:
            finding = screen_text(run.finding, self.planned.situation, was_asked_for)
            if verdict.decision == "brief":
                finding = guards.passed(finding, run.task, self.readers[planned.capability])
        except Withheld as reason:
            return run.then("refused", str(reason))
        return run.then("done", finding.note, finding)
