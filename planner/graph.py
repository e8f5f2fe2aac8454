"""Tasks and plans, and all graph work on them: cycles, waves, reduction, and pairing a plan with what happened.

networkx takes a tenth of a second to load, so `preload` does that off the turn's thread, and a plan with no edge
never waits for it.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from pydantic import Field

from .capabilities.record import Effect, Risk
from .errors import PlanError
from .evidence import Evidence, Request
from .records import Record

if TYPE_CHECKING:
    from networkx import DiGraph

Left = TypeVar("Left", bound=Hashable)
Right = TypeVar("Right", bound=Hashable)
# Each node with those that it needs, in a form that can be a cache's key: every stage of a turn asks about one graph.
_Needs = tuple[tuple[str, tuple[str, ...]], ...]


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
        """Groups of independent tasks, each needing only earlier groups. Raises `PlanError` for a cycle."""
        if not any(task.needs for task in self.tasks):
            return [list(self.tasks)] if self.tasks else []
        waves = _waves(tuple((task.id, task.needs) for task in self.tasks))
        return [[task for task in self.tasks if task.id in wave] for wave in waves]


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
    """The tasks in the strategy's order of priority, or wave by wave if one stands before another that it needs."""
    position = {task.id: index for index, task in enumerate(plan.tasks)}
    if all(position[need] < position[task.id] for task in plan.tasks for need in task.needs):
        return list(plan.tasks)
    return [task for wave in plan.waves() for task in wave]


def preload() -> None:
    import networkx  # noqa: F401


def ancestors(needs: Mapping[str, Iterable[str]], node: str) -> set[str]:
    """All that a node needs, directly or through others."""
    if not needs[node]:
        return set()
    import networkx

    return networkx.ancestors(_graph((name, tuple(needed)) for name, needed in needs.items()), node)


def reduced(tasks: Sequence[Task]) -> tuple[Task, ...]:
    """The tasks without the needs that others imply. A task still needs each one whose result it refers to."""
    if all(len(task.needs) < 2 for task in tasks):
        return tuple(tasks)
    direct = _direct_edges(tuple((task.id, task.needs) for task in tasks))

    def kept(task: Task) -> tuple[str, ...]:
        referred = {ref.task for ref in task.refs.values()}
        return tuple(need for need in task.needs if need in referred or (need, task.id) in direct)

    return tuple(task.model_copy(update={"needs": kept(task)}) for task in tasks)


def pair_off(candidates: Sequence[tuple[Left, Right]]) -> list[tuple[Left, Right]]:
    """As many of these pairs as can be had with no member in two."""
    if len(candidates) < 2:
        return list(candidates)
    import networkx

    # Numbers, since the order of a set of strings, and with it the choice among equal pairings, differs by process.
    lefts = list(dict.fromkeys(left for left, _ in candidates))
    rights = list(dict.fromkeys(right for _, right in candidates))
    edges = [(lefts.index(left), len(lefts) + rights.index(right)) for left, right in candidates]
    partners = networkx.bipartite.maximum_matching(networkx.Graph(edges), top_nodes=range(len(lefts)))
    return [(left, rights[partners[node] - len(lefts)]) for node, left in enumerate(lefts) if node in partners]


@lru_cache(maxsize=64)
def _waves(needs: _Needs) -> list[set[str]]:
    import networkx

    graph = _graph(needs)
    try:
        return [set(wave) for wave in networkx.topological_generations(graph)]
    except networkx.NetworkXUnfeasible:
        cycle = [edge[0] for edge in networkx.find_cycle(graph)]
        raise PlanError(f"the plan has a cycle: {' -> '.join([*cycle, cycle[0]])}") from None


@lru_cache(maxsize=64)
def _direct_edges(needs: _Needs) -> set[tuple[str, str]]:
    import networkx

    return set(networkx.transitive_reduction(_graph(needs)).edges)


def _graph(needs: Iterable[tuple[str, tuple[str, ...]]]) -> "DiGraph[str]":
    import networkx

    graph: DiGraph[str] = networkx.DiGraph()
    for node, needed in needs:
        graph.add_node(node)
        graph.add_edges_from((need, node) for need in needed)
    return graph
