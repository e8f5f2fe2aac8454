"""What `reflect` proposes. An id is a hash of the proposal, so accepting one stores exactly what was shown."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ...planner.prefetch.recipes import MAX_READS, Read, Recipe
from ...planner.records import Record
from .current_planner import CurrentPlanner
from .examples import Example, key_of, leading_reads
from .habits import find_habits

MAX_CASES = 10
# Each costs a plan.
MAX_CASES_TRIED = 100
MAX_CASE_CHARS = 500


class CountedRead(Read):
    turns: int


class RecipeProposal(Record):
    id: str
    request: str
    cwd: str | None
    reads: list[CountedRead]
    example: str
    platforms: list[str]
    turns: int
    support: int
    predicted: int
    confirmed: int
    precision: float

    @property
    def recipe(self) -> Recipe:
        reads = tuple(Read(capability=read.capability, arguments=read.arguments) for read in self.reads)
        return Recipe(id=self.id, request=self.request, cwd=self.cwd, reads=reads)


class MarkedRead(Read):
    missed: bool


class CaseProposal(Record):
    id: str
    request: str
    reads: list[MarkedRead]
    """All that the agent began with."""
    turns: int


def propose_recipes(examples: Sequence[Example], planner: CurrentPlanner) -> list[RecipeProposal]:
    proposals = [
        RecipeProposal(
            id=_id("r", habit.request, habit.examples[-1].cwd, sorted(r.model_dump_json() for r, _ in habit.reads)),
            request=habit.request,
            cwd=habit.examples[-1].cwd,
            reads=[CountedRead(**vars(read), turns=turns) for read, turns in habit.reads],
            example=habit.examples[-1].request,
            platforms=sorted({example.platform for example in habit.examples}),
            turns=len(habit.examples),
            support=habit.support,
            predicted=habit.predicted,
            confirmed=habit.confirmed,
            precision=round(habit.confirmed / habit.predicted, 3),
        )
        for habit in find_habits(examples, planner.tilde, planner.misses)
    ]
    return sorted(proposals, key=lambda proposal: (-proposal.support, proposal.id))


def propose_cases(
    examples: Sequence[Example], planner: CurrentPlanner, recipes: Sequence[Recipe]
) -> Iterator[CaseProposal]:
    """The commonest misses first, then the latest.

    A case is fair only if the request alone led to the reads: it opened its conversation, and they were the agent's
    first calls. What a recipe answers is one operator's habit, which no planner could foresee.
    """
    alike: dict[object, list[Example]] = defaultdict(list)
    for example in reversed(examples):
        if reads := _first_reads(example, planner.tilde):
            alike[example.wording, frozenset(map(key_of, reads))].append(example)

    def has_no_recipe(group: list[Example]) -> bool:
        return not any(recipe.answers_to(group[0].wording.split(" "), group[0].cwd or "") for recipe in recipes)

    commonest_first = sorted(alike.values(), key=len, reverse=True)
    for group in islice(filter(has_no_recipe, commonest_first), MAX_CASES_TRIED):
        latest = group[0]
        reads = _first_reads(latest, planner.tilde)
        marked = [MarkedRead(**vars(read), missed=planner.misses(latest, read)) for read in reads]
        if any(read.missed for read in marked):
            id = _id("c", latest.wording, sorted(map(key_of, reads)))
            yield CaseProposal(id=id, request=latest.request, reads=marked, turns=len(group))


def _first_reads(example: Example, tilde: str) -> list[Read]:
    """The reads that the request alone led to, if a case can hold them all."""
    if not example.opens_conversation or example.given or len(example.request) > MAX_CASE_CHARS:
        return []
    reads = list(leading_reads(example, tilde, first_round_only=True).values())
    return reads if len(reads) <= MAX_READS and all(map(stays_inside, reads)) else []


def stays_inside(read: Read) -> bool:
    """Whether it means the same in a case's scratch workspace as in the session's directory."""
    return not read.path.startswith(("/", "~", ".."))


def _id(kind: str, *content: object) -> str:
    return kind + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:7]
