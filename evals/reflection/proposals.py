"""What `reflect` proposes. An id is a hash of the proposal, so accepting one stores exactly what was shown."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...planner.recipes import MAX_READS, Read, Recipe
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
    times: Counter[object] = Counter()
    latest: dict[object, tuple[Example, list[Read]]] = {}
    for example in reversed(examples):
        if example.opens_conversation and not example.given and len(example.request) <= MAX_CASE_CHARS:
            reads = list(leading_reads(example, today.tilde, first_round_only=True).values())
            if 0 < len(reads) <= MAX_READS and all(map(stays_inside, reads)):
                times[key := (example.wording, frozenset(map(key_of, reads)))] += 1
                latest.setdefault(key, (example, reads))
    candidates = ((*latest[key], count) for key, count in times.most_common())
    unexplained = (
        c for c in candidates if not any(r.answers_to(c[0].wording.split(" "), c[0].cwd or "") for r in recipes)
    )
    for example, reads, count in islice(unexplained, MAX_CASES_TRIED):
        if missed := [read for read in reads if today.misses(example, read)]:
            id = _id("c", example.wording, sorted(map(key_of, reads)))
            yield CaseProposal(id, example.request, reads, missed, count)


def stays_inside(read: Read) -> bool:
    """Whether it means the same in a case's scratch workspace as in the session's directory."""
    return not str(read.arguments.get("path", ".")).startswith(("/", "~", ".."))


def _id(kind: str, *content: object) -> str:
    return kind + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:7]
