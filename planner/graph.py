"""The task graph."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from graphlib import TopologicalSorter

from pydantic import Field

from .capabilities.builtin import Effect, Risk
from .evidence import Evidence
from .records import Record
from .request import Request


class Ref(Record):
    """An argument that stands for a path in an earlier task's result."""

    task: str
    hit: int = Field(default=0, ge=0)
    """Which of that result's paths, best first."""


Argument = Ref | str | bool | int | float | list[str] | None


class Task(Record):
    id: str
    capability: str
    arguments: dict[str, Argument] = Field(default_factory=dict)
    effect: Effect
    needs: tuple[str, ...] = ()
    risks: tuple[Risk, ...] = ()
    rule_id: str = ""
    """The stable id of the rule that planned it, such as `named-in-the-request`."""
    reason: str = ""
    """Why it was planned, in words for a person."""
    words: str = ""
    """The part of the request that it serves."""

    @property
    def refs(self) -> dict[str, Ref]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Ref)}


class Plan(Record):
    tasks: tuple[Task, ...] = ()
    missing: tuple[str, ...] = ()
    """What the request leaves open. Empty means that there is enough context."""
    known: tuple[str, ...] = ()
    """Files that would be read, had the conversation not held them unchanged."""

    def waves(self) -> list[list[Task]]:
        """Groups of independent tasks, each needing only earlier groups. Raises `CycleError`."""
        return [[self.tasks[index] for index in wave] for wave in _waves(tuple((t.id, t.needs) for t in self.tasks))]


@lru_cache(maxsize=16)
def _waves(needs: tuple[tuple[str, tuple[str, ...]], ...]) -> list[list[int]]:
    """Each stage of a turn asks for the same graph's waves."""
    sorter = TopologicalSorter(dict(needs))
    sorter.prepare()
    waves = []
    while ready := set(sorter.get_ready()):
        waves.append([index for index, (task, _) in enumerate(needs) if task in ready])
        sorter.done(*ready)
    return waves


Strategy = Callable[[Request, Evidence], Plan]


def merge(plans: Iterable[Plan]) -> Plan:
    """One graph from several valid ones. A task that an earlier plan already has is planned once."""
    tasks: list[Task] = []
    missing: list[str] = []
    known: list[str] = []
    for plan in plans:
        earlier = tuple(tasks)
        ids: dict[str, str] = {}
        for task in _needs_first(plan):
            refs = {name: Ref(task=ids[ref.task], hit=ref.hit) for name, ref in task.refs.items()}
            arguments = task.arguments | refs
            twin = next((t for t in earlier if (t.capability, t.arguments) == (task.capability, arguments)), None)
            ids[task.id] = twin.id if twin else f"t{len(tasks) + 1}"
            if not twin:
                needs = tuple(dict.fromkeys(ids[need] for need in task.needs))
                tasks.append(task.model_copy(update={"id": ids[task.id], "arguments": arguments, "needs": needs}))
        missing += plan.missing
        known += plan.known
    return Plan(tasks=tuple(tasks), missing=tuple(dict.fromkeys(missing)), known=tuple(dict.fromkeys(known)))


def _needs_first(plan: Plan) -> list[Task]:
    """The strategy's own order, which is its order of priority, unless a task precedes one that it needs."""
    position = {task.id: index for index, task in enumerate(plan.tasks)}
    if all(position[need] < position[task.id] for task in plan.tasks for need in task.needs):
        return list(plan.tasks)
    return [task for wave in plan.waves() for task in wave]
