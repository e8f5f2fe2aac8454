"""Reflection's entry point. It reads the record and writes nothing."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ...execution.host import Host
from ...execution.plugins.recipes import load_recipes
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...planner.prefetch.recipes import Recipe
from ...policy.settings.config import Settings
from ..replay.history import History
from .examples import gather
from .proposals import MAX_CASES, CaseProposal, RecipeProposal, propose_cases, propose_recipes
from .recipe_store import case_file
from .today import Today


@dataclass(frozen=True)
class Reflection:
    turns: int
    damaged_rows: int
    recipes: list[RecipeProposal]
    cases: list[CaseProposal]
    accepted: tuple[Recipe, ...]
    settings: Settings

    def as_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "turns": self.turns,
            "damaged_rows": self.damaged_rows,
            "recipes": [proposal.as_json() for proposal in self.recipes],
            "cases": [proposal.as_json() for proposal in self.cases],
            "accepted": [recipe.model_dump(mode="json") for recipe in self.accepted],
        }


def reflect(home: Path, host: Host, file: Path | None = None) -> Reflection:
    """`file` is a history to read in place of Hermes's state.db."""
    folder = data_folder(home)
    accepted, today = load_recipes(folder), Today(home, host)
    history = History(file or home / "state.db") if file or (home / "state.db").exists() else None
    examples = gather(ReceiptStore(folder).turns(), history or ())
    recipes = propose_recipes(examples, today)
    cases = propose_cases(examples, today, [*accepted, *(proposal.recipe for proposal in recipes)])
    new_cases = list(islice((case for case in cases if not case_file(home, case.id).exists()), MAX_CASES))
    damaged = history.skipped["damaged_rows"] if history else 0
    return Reflection(len(examples), damaged, recipes, new_cases, accepted, today.settings)
