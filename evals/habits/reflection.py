"""Proposes recipes and golden cases from past turns. It writes nothing."""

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
from ..replay.history import History
from .current_planner import CurrentPlanner
from .examples import gather
from .proposals import MAX_CASES, CaseProposal, RecipeProposal, propose_cases, propose_recipes
from .recipe_store import case_file


class Reflection(Record):
    format: int = Field(default=SCHEMA, serialization_alias="schema")
    turns: int
    damaged_rows: int
    recipes: list[RecipeProposal]
    cases: list[CaseProposal]
    accepted: tuple[Recipe, ...]
    settings: Settings = Field(exclude=True)


def reflect(home: Path, host: Host, file: Path | None = None) -> Reflection:
    """`file` is a history to read in place of Hermes's state.db."""
    folder = data_folder(home)
    accepted, planner = load_recipes(folder), CurrentPlanner(home, host)
    history = History(file or home / "state.db") if file or (home / "state.db").exists() else None
    examples = gather(ReceiptStore(folder).turns(), history or ())
    recipes = propose_recipes(examples, planner)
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
