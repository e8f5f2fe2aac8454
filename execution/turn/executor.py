"""Runs a plan's allowed reads in confined workers, wave by wave."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from ...planner.capabilities.arguments import model_of
from ...planner.graph import Plan, Task
from ...policy.authority.scope import shown
from ...policy.authority.unasked import authority_key, is_unasked_read
from ...policy.authority.verdicts import PolicyContext, Verdict, judge_task
from ..evidence.situation import Situation
from ..read.reader import Reader
from ..sandbox.process import Job, NotReady, Workers
from ..sandbox.protocol import Access, Skip
from .deadline import Deadline
from .guard_check import GuardCheck
from .screening import Withheld, screen_text
from .task_run import TaskRun, simulate


@dataclass(frozen=True)
class ReadExecutor:
    workers: Workers
    readers: Mapping[str, Reader]
    situation: Situation
    policy: PolicyContext
    deadline: Deadline

    def run(self, plan: Plan, verdicts: Mapping[str, Verdict]) -> list[TaskRun]:
        steps = {step.task.id: step for step in simulate(plan, verdicts)}
        guards = GuardCheck(self.situation, self.deadline)
        for wave in plan.waves():
            bound = [self._bind(TaskRun(task, steps[task.id].wave), steps) for task in wave if verdicts[task.id].runs]
            steps |= {step.task.id: step for step in bound}
            planned = {task.id: task for task in wave}
            for step in self._run_wave([step for step in bound if step.state == "ready"]):
                steps[step.task.id] = self._screened(step, planned[step.task.id], verdicts[step.task.id], guards)
        return list(steps.values())

    def _run_wave(self, ready: list[TaskRun]) -> list[TaskRun]:
        """Tasks with the same sources share a worker."""
        ended = []
        batches: dict[tuple[tuple[str, ...], str | None], list[tuple[TaskRun, Job]]] = defaultdict(list)
        with ExitStack() as connections:
            for step in ready:
                reader = self.readers[step.task.capability]
                try:
                    supplies = reader.supply(self.situation, self.deadline.left, step.task.arguments)
                except Skip as skip:
                    ended.append(step.then("skipped", str(skip)))
                    continue
                if supplies.connection:
                    connections.enter_context(supplies.connection)
                job = Job(reader.import_name, self._arguments(step.task), supplies)
                batches[tuple(reader.sources(self.situation)), reader.program()].append((step, job))
            for place, (grant, batch) in enumerate(batches.items()):
                try:
                    ended += self._read(batch, *grant)
                except NotReady as reason:
                    if not place:
                        raise
                    ended += [step.then("skipped", str(reason)) for step, _ in batch]  # What was read still serves.
        return ended

    def _bind(self, step: TaskRun, earlier: Mapping[str, TaskRun]) -> TaskRun:
        """Put results in the place of references, and judge the task again as it now stands."""
        task = step.task
        for name, ref in task.refs.items():
            finding = earlier[ref.task].finding
            if not finding or ref.hit >= len(finding.paths):
                return step.then("skipped", f"{ref.task} has no hit {ref.hit + 1}")
            path = shown(finding.paths[ref.hit], self.situation.request.cwd)
            task = task.model_copy(update={"arguments": task.arguments | {name: "./" * path.startswith("~") + path}})
        step = TaskRun(task, step.wave)
        verdict = judge_task(task, self.policy) if earlier[task.id].task.refs else None
        return step.then("refused", verdict.reason) if verdict and not verdict.runs else step.then("ready")

    def _read(self, batch: list[tuple[TaskRun, Job]], sources: Sequence[str], program: str | None) -> list[TaskRun]:
        situation, request = self.situation, self.situation.request
        # More could never be briefed, and screening it would cost the turn time.
        max_chars = 2 * situation.host.briefing_limit
        access = Access(situation.scope, request.cwd, request.session, sources, self.deadline.at, max_chars=max_chars)
        results = self.workers.run([job for _, job in batch], access, situation.must_confine, program)
        running = (step.then("running") for step, _ in batch)
        return [
            step.then("skipped", str(result)) if isinstance(result, Skip) else replace(step, finding=result)
            for step, result in zip(running, results, strict=True)
        ]

    def _arguments(self, task: Task) -> dict[str, Any]:
        arguments = (
            model_of(self.readers[task.capability].arguments).model_validate(task.arguments).model_dump(mode="json")
        )
        if isinstance(arguments.get("path"), str):
            arguments["path"] = self.policy.resolve(arguments["path"])
        return arguments

    def _screened(self, step: TaskRun, planned: Task, verdict: Verdict, guards: GuardCheck) -> TaskRun:
        if not step.finding:
            return step
        was_asked_for = not (planned.refs or is_unasked_read(authority_key(planned)))
        try:
            finding = screen_text(step.finding, self.situation, was_asked_for)
            if verdict.decision == "brief":
                finding = guards.passed(finding, step.task, self.readers[planned.capability])
        except Withheld as reason:
            return step.then("refused", str(reason))
        return step.then("done", finding.note, finding)
