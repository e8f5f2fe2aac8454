"""Pairs the tasks that a case expects with those that were planned."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from ...execution.read.catalog import CAPABILITIES
from ...execution.turn.planned import PlannedTurn
from ...execution.turn.task_run import TaskRun
from ...planner.graph import ancestors
from ...planner.validation import model_of
from .expected import ArgumentPattern, ExpectedTask


class Matching:
    def __init__(
        self, expected: Mapping[str, ExpectedTask], planned: PlannedTurn, expand: Callable[[str], str]
    ) -> None:
        self._expected, self._planned, self._expand = expected, planned, expand
        self._tasks = {task.id: task for task in planned.plan.tasks}
        self._steps = {step.task.id: step for step in planned.runs}
        self.required = {label: task for label, task in expected.items() if not task.optional}
        self.pairs: dict[str, TaskRun] = {}
        # How finely a plan spells out the agent's judgement is incidental.
        self.extra = [step for step in self._pair_up() if step.task.capability != "think"]

    def _pair_up(self) -> list[TaskRun]:
        """Pairs the tasks that fit, and then those with wrong arguments. Returns the planned tasks left over."""
        free = list(self._planned.runs)

        def pair(label: str, candidates: list[TaskRun]) -> None:
            if candidates:
                self.pairs[label] = min(candidates, key=lambda step: self._distance(self.required[label], step))
                free.remove(self.pairs[label])

        # The most specific first, so that a loose expectation cannot take another's only match.
        for label, task in sorted(self.required.items(), key=lambda item: -len(item[1].arguments)):
            pair(label, [step for step in free if self._fits(task, step)])
        optional = [task for task in self._expected.values() if task.optional]
        free[:] = [step for step in free if not any(self._is_tolerated(task, step) for task in optional)]
        for label, task in self.required.items():
            if label not in self.pairs:
                pair(label, [step for step in free if step.task.capability in task.capabilities])
        return free

    def _fits(self, task: ExpectedTask, step: TaskRun) -> bool:
        return step.task.capability in task.capabilities and not self.wrong_arguments(task, step)

    def wrong_arguments(self, task: ExpectedTask, step: TaskRun) -> dict[str, Any]:
        """The arguments that differ from the expected ones, with their planned values or None."""
        actual = _defaults(step.task.capability) | step.task.arguments
        return {
            name: actual.get(name)
            for name, wanted in task.arguments.items()
            if not self._agrees(name, wanted, actual.get(name), step)
        }

    def edges(self) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
        """The expected and the planned edges, as pairs of labels. An edge may run through other tasks."""
        needs = {label: task.labels_used for label, task in self._expected.items()}
        expected = {
            (first, then) for then in self.required for first in ancestors(needs, then) if first in self.required
        }
        planned = {task.id: task.needs for task in self._tasks.values()}
        above = {id: ancestors(planned, id) for id in planned}
        ids = {label: step.task.id for label, step in self.pairs.items()}
        return expected, {(first, then) for first in ids for then in ids if ids[first] in above[ids[then]]}

    def same_path(self, one: str, other: str) -> bool:
        absolute = self._planned.situation.absolute
        return os.path.normpath(absolute(self._expand(one))) == os.path.normpath(absolute(other))

    def _distance(self, task: ExpectedTask, step: TaskRun) -> int:
        return len(self.wrong_arguments(task, step)) + (task.effect not in (None, step.task.effect))

    def _is_tolerated(self, task: ExpectedTask, step: TaskRun) -> bool:
        verdict = self._planned.verdicts[step.task.id].decision
        return self._fits(task, step) and task.effect in (None, step.task.effect) and task.verdict in (None, verdict)

    def _agrees(self, name: str, wanted: object, actual: object, step: TaskRun) -> bool:
        if not isinstance(wanted, ArgumentPattern):
            if name == "path" and isinstance(wanted, str) and isinstance(actual, str):
                return self.same_path(wanted, actual)
            return wanted == actual
        number = actual if isinstance(actual, int | float) else float("nan")
        return (
            (wanted.has is None or (actual is not None and wanted.has.casefold() in str(actual).casefold()))
            and (not wanted.any or any(self._agrees(name, one, actual, step) for one in wanted.any))
            and (wanted.min is None or number >= wanted.min)
            and (wanted.max is None or number <= wanted.max)
            and (not wanted.hit_of or self._is_a_hit_of(wanted.hit_of, name, step))
        )

    def _is_a_hit_of(self, label: str, argument: str, step: TaskRun) -> bool:
        ref = self._tasks[step.task.id].refs.get(argument)
        return ref is not None and self._fits(self._expected[label], self._steps[ref.task])


def _defaults(capability: str) -> dict[str, Any]:
    fields = model_of(CAPABILITIES[capability].arguments).model_fields if capability in CAPABILITIES else {}
    return {name: f.get_default(call_default_factory=True) for name, f in fields.items() if not f.is_required()}
