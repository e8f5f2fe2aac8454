"""Runs a plan's allowed reads in confined workers, wave by wave."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...planner.capabilities.arguments import model_of
from ...planner.graph import Plan, Task
from ...policy.authority.scope import shown
from ...policy.authority.unasked import authority_key, is_unasked_read
from ...policy.authority.verdicts import PolicyContext, Verdict, judge_task
from ..evidence.situation import Situation
from ..read.reader import Reader, Supplies
from ..sandbox.pool import MAX_WORKERS, WorkerPool
from ..sandbox.process import NotReady, WorkerError
from ..sandbox.protocol import Finding, Passage, Skip
from .deadline import Deadline
from .guard_check import GuardCheck
from .screening import Withheld, screen_text
from .task_run import TaskRun, simulate


class _Grant(NamedTuple):
    sources: tuple[str, ...]
    program: str | None
    readers: tuple[str, ...]
    """Those with the same sources. A worker loads no other, since it must start within the turn."""


@dataclass(frozen=True)
class ReadExecutor:
    pool: WorkerPool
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
        ended = []
        batches: dict[_Grant, list[tuple[TaskRun, Supplies]]] = defaultdict(list)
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
                batches[self._grant_for(reader)].append((step, supplies))
            for grant in list(batches)[:MAX_WORKERS] if len(batches) > 1 else ():
                with suppress(NotReady):
                    self.pool.start(self._functions(grant), grant.sources, self._must_confine, grant.program)
            for place, (grant, batch) in enumerate(batches.items()):
                try:
                    ended += self._read(grant, batch)
                except NotReady as reason:
                    if not place:
                        raise
                    ended += [step.then("skipped", str(reason)) for step, _ in batch]  # What was read still serves.
        return ended

    def _grant_for(self, reader: Reader) -> _Grant:
        alike = tuple(name for name, other in self.readers.items() if other.sources is reader.sources)
        return _Grant(tuple(reader.sources(self.situation)), reader.program(), alike)

    def _functions(self, grant: _Grant) -> dict[str, str]:
        return {name: self.readers[name].import_name for name in grant.readers}

    @property
    def _must_confine(self) -> bool:
        return not self.situation.settings.allow_unconfined_reads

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

    def _read(self, grant: _Grant, supplied: list[tuple[TaskRun, Supplies]]) -> list[TaskRun]:
        batch = [step for step, _ in supplied]
        descriptors = [given.connection.fileno() for _, given in supplied if given.connection]
        wave = {
            "scope": vars(self.situation.scope),
            "cwd": self.situation.request.cwd,
            "session": self.situation.request.session,
            # More could never be briefed, and masking it would cost the turn time.
            "max_chars": 2 * self.situation.host.briefing_limit,
            "tasks": [
                (step.task.capability, self._arguments(step.task), given.facts, bool(given.connection))
                for step, given in supplied
            ],
        }
        results = self.pool.run(
            self._functions(grant),
            grant.sources,
            self._must_confine,
            wave,
            self.deadline.at,
            descriptors,
            grant.program,
        )
        return [self._finish(step.then("running"), result) for step, result in zip(batch, results, strict=True)]

    def _arguments(self, task: Task) -> dict[str, Any]:
        arguments = (
            model_of(self.readers[task.capability].arguments).model_validate(task.arguments).model_dump(mode="json")
        )
        if isinstance(arguments.get("path"), str):
            arguments["path"] = self.policy.resolve(arguments["path"])
        return arguments

    def _finish(self, step: TaskRun, result: dict[str, Any]) -> TaskRun:
        if "failed" in result:
            raise WorkerError(f"{step.task.capability} failed in the read worker: {result['failed']}")
        if "skipped" in result:
            return step.then("skipped", result["skipped"])
        found = result["finding"]
        finding = Finding(**found | {"passages": tuple(Passage(*passage) for passage in found["passages"])})
        return replace(step, finding=finding)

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
