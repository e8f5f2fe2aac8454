"""Habits and golden cases, as proposals. Both come from one pass over people's past turns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import tomli_w

from ...evals.golden.suite import SHIPPED, Suite
from ...evals.habits.grouping import BAR, RecipeProposal
from ...evals.habits.reflection import Reflection, case_file, habit_finder, reflect
from ...evals.spend.wording import count
from ...execution.installed.host import operator_host
from ...execution.plugins.recipes import FILE, MAX_RECIPES, load_recipes
from ...execution.receipts.entry import ReceiptEntry
from ...execution.receipts.store import ReceiptStore, recorded
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.storage.text_files import replace_file
from ...execution.storage.toml_files import MAX_TOML_BYTES, load_settings
from ...planner.calls import Call
from ...planner.errors import PlannerError, Refusal
from ...planner.learning import MIN_EXAMPLES
from ...planner.prefetch.recipes import Recipe
from ..terminal.output import one_line, progress_bar
from ..terminal.plan_text import call_text
from .cases import Check, accept_case, checked
from .kind import Change, Kind, Listing, one

_LOCK = "recipes.lock"


@dataclass
class Habits(Kind):
    suite: Suite = SHIPPED

    def listing(self, details: bool) -> Listing:
        reflection = self._reflection
        return Listing([*_lines(reflection)], reflection.model_dump(), bool(reflection.recipes or reflection.cases))

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        reflection = self._reflection
        recipes, cases = {r.id: r for r in reflection.recipes}, {case.id: case for case in reflection.cases}
        if again := next((r.id for r in reflection.accepted if r.id in ids and r.id not in recipes), None):
            raise PlannerError(f"{again} is accepted already")
        for recipe, check in checked(self.home, [one(id, recipes) for id in ids if id not in cases], self.suite):
            change = self._accept(recipe, check)
            yield change._replace(
                notes=[f"The golden suite passes with it: {count(check.cases, 'case')}.", *change.notes]
            )
        yield from (accept_case(self.home, cases[id]) for id in ids if id in cases)

    def accept_safe(self) -> Iterator[Change | Refusal]:
        recipes = self._reflection.recipes
        for recipe, check in checked(self.home, [recipe for recipe in recipes if recipe.clears_the_bar], self.suite):
            try:
                yield self._accept(recipe, check)
            except Refusal as refusal:
                yield refusal
        yield from (Refusal(f"{r.id} has a precision below {BAR}") for r in recipes if not r.clears_the_bar)

    def remove(self, id: str) -> Change:
        """Removes a recipe or a case. That only narrows what is read, so the suite is not run."""
        folder = data_folder(self.home)

        def receipt(capability: str, **more: object) -> AbstractContextManager[str]:
            about = {"asked": f"reflect --remove {id}", "reason": "the operator asked"}
            return recorded(self.home, capability=capability, decision="remove", **about, **more)

        with locked(folder / _LOCK):
            recipes = {recipe.id: recipe for recipe in load_recipes(folder)}
            if gone := recipes.pop(id, None):
                with receipt("recipe", recipe=gone.model_dump()):
                    return Change(id, replace_file(folder / FILE, _file_text([*recipes.values()])))
            if not (id.isalnum() and (path := case_file(self.home, id)).is_file()):
                raise PlannerError(f"nothing accepted has the id {id}; `reflect` lists the accepted recipes")
            with receipt("golden_case"):
                path.unlink()
        return Change(id, path)

    def habit_for(self, request: str) -> str | None:
        return self._finder(request)

    @cached_property
    def _finder(self) -> Callable[[str], str | None]:
        return habit_finder(self.home, operator_host(), self._reflection)

    @cached_property
    def _reflection(self) -> Reflection:
        with progress_bar() as show:
            return reflect(self.home, operator_host(), self.history, show)

    def _accept(self, proposal: RecipeProposal, check: Check) -> Change:
        figures = proposal.model_dump(include={"turns", "support", "predicted", "confirmed", "precision"})
        evidence = [
            {"source": "reflection", **figures},
            {"source": "golden suite", "passed": not check.objections, "cases": check.cases},
        ]
        if failing := check.objections:
            reason = f"the golden suite fails with it, at {failing}; `eval` shows whether it also fails without"
            raise _refusal(self.home, proposal.id, reason, evidence)
        notes = [f"Your own cases, which only advise, object: {check.advice}."] if check.advice else []
        if others := ", ".join(sorted({*proposal.platforms} - {*load_settings(data_folder(self.home)).platforms})):
            notes.append(f"Turns from {others} get no briefing until config.toml's `platforms` has them.")
        return Change(proposal.id, store_recipe(self.home, proposal.recipe, evidence), notes)


def store_recipe(home: Path, recipe: Recipe, evidence: Sequence[object]) -> Path:
    folder = data_folder(home)
    with locked(folder / _LOCK):
        recipes = [*(other for other in load_recipes(folder) if other.id != recipe.id), recipe]
        text = _file_text(recipes)
        if len(recipes) > MAX_RECIPES or len(text.encode()) > MAX_TOML_BYTES:
            raise _refusal(home, recipe.id, f"{FILE} is full; make room with `reflect --remove ID`", evidence)
        about = {"asked": f"reflect --accept {recipe.id}", "evidence": evidence, "recipe": recipe.model_dump()}
        with recorded(home, capability="recipe", decision="accept", reason="the golden suite passes", **about):
            return replace_file(folder / FILE, text)


def _refusal(home: Path, id: str, reason: str, evidence: Sequence[object]) -> Refusal:
    asked = f"reflect --accept {id}"
    entry = ReceiptEntry.opening(
        capability="recipe", asked=asked, decision="refuse", reason=reason, evidence=evidence, dry_run=True
    )
    ReceiptStore(data_folder(home)).settle(entry, outcome="refused")
    return Refusal(f"{id} was not accepted: {reason}")


def _file_text(recipes: Sequence[Recipe]) -> str:
    tables = [recipe.model_dump(mode="json", exclude_defaults=True) for recipe in recipes]
    note = "# Written by `hermes-planner reflect --accept` and `--remove`.\n"
    return note + tomli_w.dumps({"version": 1, "recipes": tables})


def _lines(report: Reflection) -> Iterator[str]:
    damage = f" Damaged rows skipped: {report.damaged_rows:,}." if report.damaged_rows else ""
    yield ""
    if report.recipes:
        yield f"Proposed recipes, from {count(report.turns, 'turn')} of your conversations.{damage}"
    else:
        yield f"No habit was found in {count(report.turns, 'turn')} of your conversations.{damage}"
        yield f"A habit needs {MIN_EXAMPLES} similar requests for which the agent first reads the same files."
    for recipe in report.recipes:
        yield from _recipe_lines(recipe)
        yield (
            f"    support: {recipe.support} of {recipe.turns} turns; precision on turns it was not learned from: "
            f"{recipe.precision:.2f} ({recipe.confirmed} of {recipe.predicted} reads)"
            + ("" if recipe.clears_the_bar else ", too low for `--accept all`")
        )
    if report.cases:
        yield from ("", "Proposed golden cases: the agent began with these reads")
    for case in report.cases:
        times = f"  ({case.turns} times)" if case.turns > 1 else ""
        yield f"  {case.id}  {one_line(case.request, 100)}{times}"
        yield from (f"    {_read_text(read)}{'  (missed)' if read in case.missed else ''}" for read in case.reads)
    if report.accepted:
        yield from ("", "Accepted recipes (`reflect --remove ID` takes one away)")
    for accepted in report.accepted:
        yield from _recipe_lines(accepted)


def _recipe_lines(recipe: Recipe) -> Iterator[str]:
    yield f"  {recipe.id}  {one_line(recipe.request, 100)}"
    if recipe.keywords:
        yield f"    for requests like it, with: {', '.join(recipe.keywords)}"
    yield f"    in {recipe.cwd or 'any directory, as the record names none'}"
    for place, read in enumerate(recipe.reads):
        turns = f"  ({recipe.read_turns[place]} turns)" if isinstance(recipe, RecipeProposal) else ""
        yield f"    {_read_text(read)}{turns}"


def _read_text(read: Call) -> str:
    return call_text(read.tool, read.arguments, width=400)
