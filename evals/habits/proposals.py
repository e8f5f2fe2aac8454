"""What `reflect` proposes. An id is a hash of the proposal, so accepting one stores exactly what was shown."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...planner.prefetch.recipes import MAX_READS, Read, Recipe
from .examples import Example, key_of, leading_reads
from .habits import Habit, find_habits
from .today import Today

MAX_CASES = 10
# Each costs a plan.
MAX_CASES_TRIED = 100
MAX_CASE_CHARS = 500


@dataclass(frozen=True)
class RecipeProposal:
    recipe: Recipe
    habit: Habit

    @property
    def evidence(self) -> dict[str, Any]:
        habit = self.habit
        return {
            "turns": len(habit.examples),
            "support": habit.support,
            "predicted": habit.predicted,
            "confirmed": habit.confirmed,
            "precision": round(habit.confirmed / habit.predicted, 3),
        }

    def as_json(self) -> dict[str, Any]:
        return {
            **self.recipe.model_dump(mode="json"),
            "reads": [{**read.model_dump(), "turns": times} for read, times in self.habit.reads],
            "example": self.habit.examples[-1].request,
            "platforms": sorted({example.platform for example in self.habit.examples}),
            **self.evidence,
        }


@dataclass(frozen=True)
class CaseProposal:
    id: str
    request: str
    reads: Sequence[Read]
    """All that the agent began with."""
    missed: Sequence[Read]
    turns: int

    def as_json(self) -> dict[str, Any]:
        reads = [{**read.model_dump(), "missed": read in self.missed} for read in self.reads]
        return {"id": self.id, "request": self.request, "reads": reads, "turns": self.turns}


def propose_recipes(examples: Sequence[Example], today: Today) -> list[RecipeProposal]:
    proposals = []
    for habit in find_habits(examples, today.tilde, today.misses):
        cwd, reads = habit.examples[-1].cwd, tuple(read for read, _ in habit.reads)
        id = _id("r", habit.request, cwd, sorted(read.model_dump_json() for read in reads))
        proposals.append(RecipeProposal(Recipe(id=id, request=habit.request, cwd=cwd, reads=reads), habit))
    return sorted(proposals, key=lambda proposal: (-proposal.habit.support, proposal.recipe.id))


def propose_cases(examples: Sequence[Example], today: Today, recipes: Sequence[Recipe]) -> Iterator[CaseProposal]:
    """The commonest misses first, then the latest.

    A case is fair only if the request alone led to the reads: it opened its conversation, and they were the agent's
    first move. What a recipe answers is one operator's habit, which no planner could guess.
    """
    alike: dict[object, list[Example]] = defaultdict(list)
    for example in reversed(examples):
        if reads := _first_move(example, today.tilde):
            alike[example.wording, frozenset(map(key_of, reads))].append(example)

    def has_no_recipe(group: list[Example]) -> bool:
        return not any(recipe.answers_to(group[0].wording.split(" "), group[0].cwd or "") for recipe in recipes)

    commonest_first = sorted(alike.values(), key=len, reverse=True)
    for group in islice(filter(has_no_recipe, commonest_first), MAX_CASES_TRIED):
        latest = group[0]
        reads = _first_move(latest, today.tilde)
        if missed := [read for read in reads if today.misses(latest, read)]:
            id = _id("c", latest.wording, sorted(map(key_of, reads)))
            yield CaseProposal(id, latest.request, reads, missed, len(group))


def _first_move(example: Example, tilde: str) -> list[Read]:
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
