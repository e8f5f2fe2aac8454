"""Accepted recipes, as the layer sees them through the hook specs. Nothing here writes."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from ...planner.errors import PlanError
from ...planner.evidence import Evidence, Fact
from ...planner.graph import Plan, Strategy
from ...planner.prefetch import recipes
from ...planner.prefetch.recipes import MAX_REQUEST_CHARS, Read, Recipe, wording
from ...planner.records import Record
from ...planner.validation import validate
from ...policy.secrets.redaction import redact
from ..read.catalog import CAPABILITIES
from ..storage.home import data_folder
from ..storage.toml_files import load_toml
from ..turn.situation import Situation
from .hookspecs import EvidenceSource, hookimpl

FILE = "recipes.toml"


def checked(read: Read) -> Read:
    """Raises `ValueError` unless it makes a valid task."""
    try:
        validate(Plan(tasks=(read.as_task("the read"),)), CAPABILITIES)
    except PlanError as error:
        raise ValueError(str(error)) from error
    return read


def _with_valid_reads(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"reads": tuple(map(checked, recipe.reads))})


class RecipeBook(Record):
    version: Literal[1] = 1
    recipes: tuple[Annotated[Recipe, AfterValidator(_with_valid_reads)], ...] = ()


def load_recipes(folder: Path) -> tuple[Recipe, ...]:
    """One `stat` while the file stays as it is, so a running Hermes sees a change by its next turn."""
    try:
        status = (folder / FILE).stat()
    except FileNotFoundError:
        return ()
    return _parsed(folder / FILE, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=8)
def _parsed(path: Path, _stamp: tuple[int, int, int]) -> tuple[Recipe, ...]:
    return load_toml(path, RecipeBook).recipes


def stored_wording(text: str) -> str:
    """A recipe holds no secret, so a request is compared in its redacted form. Empty if it is too long to match."""
    return wording(redact(text)) if len(text) <= MAX_REQUEST_CHARS else ""


def with_recipes(book: Iterable[Recipe], situation: Situation, evidence: Evidence) -> Evidence:
    """Adds the recipes that answer to this request, less their files that are gone."""
    words = stored_wording(situation.request.text).split(" ")
    facts = []
    for recipe in book:
        if recipe.answers_to(words, situation.request.cwd):
            reads = tuple(r for r in recipe.reads if not r.file or os.path.isfile(situation.absolute(r.file)))
            if reads:
                text = recipe.model_copy(update={"reads": reads}).model_dump_json()
                facts.append(Fact(kind=recipes.FACT, text=text, source=FILE))
    return evidence.model_copy(update={"facts": (*evidence.facts, *facts)}) if facts else evidence


def _recipe_source(situation: Situation, evidence: Evidence) -> Evidence:
    book = load_recipes(data_folder(situation.home))
    return with_recipes(book, situation, evidence) if book else evidence


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [_recipe_source]


@hookimpl
def strategies() -> list[Strategy]:
    return [recipes.plan]
