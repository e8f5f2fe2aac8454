"""What `reflect` proposes. An id is a hash of the proposal, so accepting one stores what was shown."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ...execution.plugins.recipes import MAX_WORDING_CHARS
from ...planner.prefetch.recipes import MAX_READS, Read, Recipe, plain_text
from ...planner.records import Record
from ..golden.suite import operators_suite
from .current_planner import CurrentPlanner
from .examples import Example, ReadKey, leading_reads
from .habits import Habit

# What `--accept all` asks of a proposal's precision.
BAR = 0.8
MAX_CASES = 10
# Each costs a plan.
MAX_CASES_TRIED = 100
_IN_A_CASE = ("read_file", "search_files", "session_search")


def case_file(home: Path, id: str) -> Path:
    return operators_suite(home).cases / f"reflected-{id}.toml"


class CountedRead(Read):
    turns: int


class RecipeProposal(Record):
    id: str
    request: str
    cwd: str | None
    reads: list[CountedRead]
    keywords: tuple[str, ...]
    examples: tuple[str, ...]
    similarity: float
    is_whole_opening: bool
    example: str
    platforms: list[str]
    turns: int
    support: int
    predicted: int
    confirmed: int
    precision: float
    clears_the_bar: bool

    @property
    def recipe(self) -> Recipe:
        reads = tuple(Read(capability=read.capability, arguments=read.arguments) for read in self.reads)
        return Recipe(reads=reads, **self.model_dump(include=Recipe.model_fields.keys() - {"reads"}))


class MarkedRead(Read):
    missed: bool


class CaseProposal(Record):
    id: str
    request: str
    reads: list[MarkedRead]
    """All that the agent began with."""
    turns: int


def proposal_of(habit: Habit) -> RecipeProposal:
    trigger, latest = habit.trigger, habit.examples[-1]
    spelled = {
        stem: word for each in trigger.examples[::-1] for stem, word in zip(each.words, each.spellings, strict=True)
    }
    reads = sorted(read.model_dump_json() for read, _ in habit.reads)
    return RecipeProposal(
        id=_id("r", sorted(trigger.keywords), latest.cwd, reads),
        request=plain_text(trigger.examples[-1].text),
        cwd=latest.cwd,
        reads=[CountedRead(**vars(read), turns=turns) for read, turns in habit.reads],
        keywords=tuple(word for stem, word in spelled.items() if stem in trigger.keywords),
        examples=tuple(example.text for example in trigger.examples),
        similarity=trigger.threshold,
        is_whole_opening=habit.is_whole_opening,
        example=latest.request,
        platforms=sorted({example.platform for example in habit.examples}),
        turns=len(habit.examples),
        support=habit.support,
        predicted=habit.predicted,
        confirmed=habit.confirmed,
        precision=round(habit.confirmed / habit.predicted, 3),
        clears_the_bar=habit.confirmed >= BAR * habit.predicted,
    )


def best_first(habits: Iterable[Habit]) -> list[RecipeProposal]:
    """Where two would have one id, the better stands."""
    proposals = sorted(map(proposal_of, habits), key=lambda proposal: (-proposal.support, proposal.id))
    return list({proposal.id: proposal for proposal in reversed(proposals)}.values())[::-1]


def propose_cases(
    examples: Sequence[Example], planner: CurrentPlanner, recipes: Sequence[Recipe]
) -> Iterator[CaseProposal]:
    """The commonest misses first, then the latest.

    A case is fair only if the request alone led to the reads: it opened its conversation, and they were the agent's
    first calls. What a recipe answers is one operator's habit, which no planner could foresee.
    """
    alike: dict[object, list[Example]] = defaultdict(list)
    for example in reversed(examples):
        if first := _first_reads(example, planner.tilde):
            alike[plain_text(example.request), frozenset(first)].append(example)

    commonest_first = sorted(alike.values(), key=len, reverse=True)
    for group in islice(
        (group for group in commonest_first if not planner.answers(group[0], recipes)), MAX_CASES_TRIED
    ):
        latest = group[0]
        reads = [read.as_read() for read in _first_reads(latest, planner.tilde)]
        marked = [MarkedRead(**vars(read), missed=planner.misses(latest, read)) for read in reads]
        if any(read.missed for read in marked):
            keys = [(read.capability, *(f"{name}={value}" for name, value in read.arguments.items())) for read in reads]
            id = _id("c", plain_text(latest.request), sorted(keys))
            yield CaseProposal(id=id, request=latest.request, reads=marked, turns=len(group))


def _first_reads(example: Example, tilde: str) -> list[ReadKey]:
    """The reads that the request alone led to, if a case can hold them all."""
    if not example.opens_conversation or example.given or len(example.request) >= MAX_WORDING_CHARS:
        return []
    reads = leading_reads(example, tilde, first_round_only=True)
    fit = all(read.capability in _IN_A_CASE and stays_inside(read) for read in reads)
    return reads if fit and len(reads) <= MAX_READS else []


def stays_inside(read: Read | ReadKey) -> bool:
    """Whether it means the same in a case's scratch workspace as in the session's directory."""
    return not read.path.startswith(("/", "~", ".."))


def _id(kind: str, *content: object) -> str:
    return kind + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:7]
