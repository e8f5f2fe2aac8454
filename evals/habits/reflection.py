"""Proposes recipes and golden cases from past turns. It writes nothing."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from pydantic import Field

from ...execution.host import Host
from ...execution.plugins.recipes import load_recipes
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...planner.prefetch.recipes import Recipe
from ...planner.records import Record
from ...policy.settings.config import Settings
from ..replay.history import History, PastTurn, is_no_job
from .current_planner import CurrentPlanner
from .examples import Example, gather
from .habits import find_habits
from .proposals import MAX_CASES, CaseProposal, RecipeProposal, best_first, case_file, propose_cases
from .studied import studied


class Reflection(Record):
    format: int = Field(default=SCHEMA, serialization_alias="schema")
    turns: int
    damaged_rows: int
    recipes: list[RecipeProposal]
    cases: list[CaseProposal]
    accepted: tuple[Recipe, ...]
    settings: Settings = Field(exclude=True)


Progress = Callable[[float, str], object]
_READING_SHARE = 0.6


def reflect(home: Path, host: Host, file: Path | None = None, show: Progress = lambda share, label: None) -> Reflection:
    """`file` is a history to read in place of Hermes's state.db."""
    folder = data_folder(home)
    accepted, planner = load_recipes(folder), CurrentPlanner(home, host)
    history = History(file or home / "state.db") if file or (home / "state.db").exists() else None
    examples = gather(ReceiptStore(folder).turns(), _shown(history, show) if history else ())
    recipes = propose_recipes(
        examples, planner, lambda share: show(_READING_SHARE + (1 - _READING_SHARE) * share, "learning")
    )
    cases = propose_cases(examples, planner, [*accepted, *(proposal.recipe for proposal in recipes)])
    new_cases = list(islice((case for case in cases if not case_file(home, case.id).exists()), MAX_CASES))
    return Reflection(
        turns=len(examples),
        damaged_rows=history.skipped["damaged_rows"] if history else 0,
        recipes=recipes,
        cases=new_cases,
        accepted=accepted,
        settings=planner.settings,
    )


def propose_recipes(
    examples: Sequence[Example], planner: CurrentPlanner, on_progress: Callable[[float], object] = lambda share: None
) -> list[RecipeProposal]:
    turns = [studied(example, planner.host) for example in examples]
    return best_first(find_habits(turns, planner.tilde, planner.misses, on_progress))


def _shown(history: History, show: Progress) -> Iterator[PastTurn]:
    for number, turn in enumerate(history.of(is_no_job), 1):
        show(_READING_SHARE * history.progress, f"turn {number:,}")
        yield turn
