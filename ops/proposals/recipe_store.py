"""Writes an accepted habit or golden case, and removes it again. Each change, and each refusal, leaves a receipt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ...evals.golden.suite import operators_suite
from ...evals.habits.proposals import case_file
from ...execution.plugins.recipes import FILE, MAX_RECIPES, load_recipes
from ...execution.receipts.actor import operator
from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.atomic import replace_file
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.storage.toml_files import MAX_TOML_BYTES
from ...planner.errors import PlannerError, Refusal
from ...planner.prefetch.recipes import Recipe

_LOCK = "recipes.lock"


def store_recipe(home: Path, recipe: Recipe, evidence: list[Any]) -> Path:
    folder = data_folder(home)
    with locked(folder / _LOCK):
        recipes = [*(other for other in load_recipes(folder) if other.id != recipe.id), recipe]
        text = _file_text(recipes)
        if len(recipes) > MAX_RECIPES or len(text.encode()) > MAX_TOML_BYTES:
            raise refusal(home, recipe.id, f"{FILE} is full; make room with `reflect --remove ID`", evidence)
        opening = _opening(
            "recipe", "accept", recipe.id, "the golden suite passes", evidence, recipe=recipe.model_dump()
        )
        with ReceiptStore(folder).around(opening):
            return replace_file(folder / FILE, text)


def store_case(home: Path, id: str, case: dict[str, Any], evidence: list[Any]) -> Path:
    opening = _opening("golden_case", "accept", id, "the case can be run", evidence)
    with ReceiptStore(data_folder(home)).around(opening):
        operators_suite(home).cases.mkdir(mode=0o700, exist_ok=True)
        note = "# Proposed by `reflect`. The tasks are what the agent did; correct them where it was wrong.\n"
        return replace_file(case_file(home, id), note + tomli_w.dumps({"version": 1, "cases": {id: case}}))


def remove(home: Path, id: str) -> Path:
    """Removing only narrows what is read, so no case is run."""
    folder, reason = data_folder(home), "the operator asked"
    store = ReceiptStore(folder)
    with locked(folder / _LOCK):
        recipes = load_recipes(folder)
        if gone := [recipe for recipe in recipes if recipe.id == id]:
            with store.around(_opening("recipe", "remove", id, reason, [], recipe=gone[0].model_dump())):
                return replace_file(folder / FILE, _file_text([recipe for recipe in recipes if recipe.id != id]))
        if not (id.isalnum() and (path := case_file(home, id)).is_file()):
            raise PlannerError(f"nothing accepted has the id {id}; `reflect` lists the accepted recipes")
        with store.around(_opening("golden_case", "remove", id, reason, [])):
            path.unlink()
            return path


def refusal(home: Path, id: str, reason: str, evidence: list[Any]) -> Refusal:
    ReceiptStore(data_folder(home)).settle(_opening("recipe", "refuse", id, reason, evidence), outcome="refused")
    return Refusal(f"{id} was not accepted: {reason}")


def _opening(capability: str, decision: str, id: str, reason: str, evidence: list[Any], **details: Any) -> ReceiptEntry:
    return ReceiptEntry.opening(
        new_receipt_id(),
        actor=operator(),
        capability=capability,
        asked=f"reflect --{'remove' if decision == 'remove' else 'accept'} {id}",
        rung=None,
        evidence=evidence,
        decision=decision,
        reason=reason,
        dry_run=decision == "refuse",
        **details,
    )


def _file_text(recipes: Sequence[Recipe]) -> str:
    tables = [recipe.model_dump(mode="json", exclude_defaults=True) for recipe in recipes]
    note = "# Written by `hermes-planner reflect --accept` and `--remove`.\n"
    return note + tomli_w.dumps({"version": 1, "recipes": tables})
