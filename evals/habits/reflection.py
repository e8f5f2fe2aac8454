"""Proposes recipes and golden cases from people's past turns. It writes nothing."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from pydantic import Field

from ...execution.authority.state import Authority
from ...execution.history.export import open_history
from ...execution.history.turns import History, PastTurn
from ...execution.host import Host
from ...execution.plugins.recipes import MAX_WORDING_CHARS, load_recipes, with_recipes
from ...execution.read.catalog import STARTING_RUNGS
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.receipt import RecordedCall, RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.routines.jobs import Jobs
from ...execution.storage.home import data_folder
from ...planner.calls import Call
from ...planner.evidence import Evidence
from ...planner.guesses import is_guess
from ...planner.learning import MIN_EXAMPLES
from ...planner.prefetch.recipes import MAX_READS, Recipe, as_task, plain_text
from ...planner.records import Record, StoredCall
from ...policy.authority.verdicts import judge_task
from ..golden.suite import operators_suite
from ..replay.planning import PastPlanner
from .examples import Example, StudiedTurn, gather
from .grouping import RecipeProposal, find_habits, proposal_id

MAX_CASES = 10
# Each costs a plan.
MAX_CASES_TRIED = 100
# Hermes's history can only be read from its start, so `status` leaves a long one to `reflect`.
MAX_QUICK_HISTORY_BYTES = 4 << 20
_READING_SHARE = 0.6

Progress = Callable[[float, str], object]


class CaseProposal(Record):
    id: str
    request: str
    reads: list[StoredCall]
    """All that the agent began with."""
    missed: list[StoredCall]
    turns: int


class Reflection(Record):
    format: int = Field(default=SCHEMA, serialization_alias="schema")
    turns: int
    damaged_rows: int
    recipes: list[RecipeProposal]
    cases: list[CaseProposal]
    accepted: tuple[Recipe, ...]


def reflect(home: Path, host: Host, file: Path | None = None, show: Progress = lambda share, label: None) -> Reflection:
    """Proposes recipes and cases. `file` is a history to read in place of Hermes's state.db."""
    folder, history, is_no_run = data_folder(home), History(open_history(home, file)), Jobs(home).is_no_run
    accepted, planner = load_recipes(folder), _Planner(home, host)

    def turns() -> Iterator[PastTurn]:
        for number, turn in enumerate(history.turns(is_no_run), 1):
            show(_READING_SHARE * history.source.progress, f"turn {number:,}")
            yield turn

    examples = gather((turn for turn in ReceiptStore(folder).turns() if is_no_run(turn.session or "")), turns())
    recipes = planner.recipes(examples, lambda share: show(_READING_SHARE + (1 - _READING_SHARE) * share, "learning"))
    cases = (case for case in planner.cases(examples, [*accepted, *recipes]) if not case_file(home, case.id).exists())
    return Reflection(
        turns=len(examples),
        damaged_rows=history.skipped["damaged_rows"],
        recipes=recipes,
        cases=list(islice(cases, MAX_CASES)),
        accepted=accepted,
    )


def waiting_habits(home: Path, host: Host, recent: Iterable[RecordedTurn]) -> int:
    """Counts the habits that wait to be accepted, quickly enough for `status`. `reflect` may find more."""
    is_no_run = Jobs(home).is_no_run
    is_short = sum(part.stat().st_size for part in home.glob("state.db*")) <= MAX_QUICK_HISTORY_BYTES
    stored = History(open_history(home)).turns(is_no_run) if is_short else ()
    examples = gather((turn for turn in recent if is_no_run(turn.session or "")), stored)
    if sum(bool(example.leading) for example in examples) < MIN_EXAMPLES - 1:
        return 0
    return sum(proposal.clears_the_bar for proposal in _Planner(home, host).recipes(examples))


def habit_finder(home: Path, host: Host, reflection: Reflection) -> Callable[[str], str | None]:
    """Gives, for a request, the id of a recipe that answers to it in its own directory, accepted or proposed."""
    planner, recipes = _Planner(home, host), (*reflection.accepted, *reflection.recipes)
    return lambda request: next((each.id for each in recipes if planner.answers([each], request, each.cwd)), None)


def case_file(home: Path, id: str) -> Path:
    return operators_suite(home).cases / f"reflected-{id}.toml"


def stays_inside(read: Call) -> bool:
    """Whether it means the same in a case's scratch workspace as in the session's directory."""
    return not read.path.startswith(("/", "~", ".."))


class _Planner:
    """Proposes only what today's planner lacks, and today's policy allows."""

    def __init__(self, home: Path, host: Host) -> None:
        planner, rungs = PastPlanner(home, host), Authority(dict(STARTING_RUNGS))
        self._host, self._plan = planner.host, lru_cache(16)(lambda request, cwd: planner.plan(request, cwd, rungs))

    def recipes(
        self, examples: Sequence[Example], on_progress: Callable[[float], object] = lambda share: None
    ) -> list[RecipeProposal]:
        turns = [StudiedTurn(example, self._host) for example in examples]
        return find_habits(turns, self._host.tilde, self._misses, on_progress)

    def cases(self, examples: Sequence[Example], recipes: Sequence[Recipe]) -> Iterator[CaseProposal]:
        """Proposes golden cases for the commonest misses, and then for the latest.

        What a recipe answers is one operator's habit, which no planner could foresee, so it makes no case.
        """
        alike: dict[object, list[Example]] = defaultdict(list)
        for example in reversed(examples):
            if first := self._first_reads(example):
                alike[plain_text(example.request), frozenset(first)].append(example)
        commonest = sorted(alike.values(), key=len, reverse=True)
        groups = (group for group in commonest if not self.answers(recipes, group[0].request, group[0].cwd))
        for group in islice(groups, MAX_CASES_TRIED):
            latest, reads = group[0], self._first_reads(group[0])
            if missed := [read for read in reads if self._misses(latest, read)]:
                keys = [(read.tool, *(f"{name}={value}" for name, value in read.arguments.items())) for read in reads]
                id = proposal_id("c", plain_text(latest.request), sorted(keys))
                yield CaseProposal(id=id, request=latest.request, reads=reads, missed=missed, turns=len(group))

    def _first_reads(self, example: Example) -> list[Call]:
        """The reads that the request alone led to, if a case can hold them all."""
        if not example.is_first or example.given or len(example.request) >= MAX_WORDING_CHARS:
            return []
        reads = example.reads(self._host.tilde, first_round_only=True)
        fit = all(read.tool in ("read_file", "search_files", "session_search") and stays_inside(read) for read in reads)
        return reads if fit and len(reads) <= MAX_READS else []

    def _misses(self, example: Example, read: Call) -> bool:
        """Whether the read is still possible and allowed, and the planner would not plan it."""
        if example.cwd and not os.path.isdir(example.cwd):
            return False
        planned = self._plan(example.request, example.cwd)
        # Where the session's directory is unknown, only the turn itself can tell; it is judged then, like any task.
        if example.cwd or os.path.isabs(read.path):
            is_there = os.path.isfile if read.tool == "read_file" else os.path.exists
            if not is_there(planned.situation.absolute(read.path)):
                return False
            refused = judge_task(as_task(read, "t"), planned.policy).decision == "refuse"
        else:
            refused = bool(planned.situation.scope.exclusion(os.path.join("/somewhere", read.path)))
        call = RecordedCall(tool=read.tool, arguments=dict(read.arguments), round=1)
        # A guess is not briefed, so a habit that names the same read adds something.
        steps = [step for step in planned.runs if not is_guess(step.task)]
        return not refused and bool(replace(planned, runs=steps).score([call]).missed)

    def answers(self, recipes: Iterable[Recipe], request: str, cwd: str | None) -> bool:
        """Whether one of the recipes would plan a read for the request."""
        if cwd and not os.path.isdir(cwd):
            return False
        planned = self._plan(request, cwd)
        return bool(with_recipes(recipes, planned.situation, Evidence(today=planned.evidence.today)).facts)
