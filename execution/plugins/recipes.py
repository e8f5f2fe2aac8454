"""Accepted recipes, as the layer sees them through the hook specs. Nothing here writes."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from ...planner.calls import Call
from ...planner.errors import PlanError
from ...planner.evidence import CLOSE_EXAMPLE, Evidence, Fact, scores
from ...planner.graph import Plan, Strategy
from ...planner.language.quoting import own_lines
from ...planner.prefetch import recipes
from ...planner.prefetch.recipes import MAX_REQUEST_CHARS, Recipe, as_task, plain_text
from ...planner.prefetch.request_pattern import RequestPattern
from ...planner.prefetch.slots import filled, names_for
from ...planner.prefetch.wording import SLOT, Wording, WordingParser, stem
from ...planner.records import Record
from ...planner.validation import validate
from ...policy.secrets.redaction import redact, redacted_head
from ..evidence.languages import rule_strategy
from ..evidence.situation import Situation, day_of
from ..read.catalog import BUILT_IN_READERS, CAPABILITIES
from ..storage.home import data_folder
from ..storage.toml_files import load_toml
from .hookspecs import EvidenceSource, hookimpl

FILE = "recipes.toml"
# A turn compares its request with each.
MAX_RECIPES = 200
MAX_WORDING_CHARS = 400
MAX_WORDINGS_KEPT = 2_048
MAX_NAMES = 5_000


def checked(read: Call) -> Call:
    """Returns the read, or raises `ValueError` if it makes no valid task."""
    if read.tool not in BUILT_IN_READERS:
        raise ValueError(f"the capability {read.tool} is no read of the layer's")
    try:
        validate(Plan(tasks=(as_task(read, "the read"),)), CAPABILITIES)
    except PlanError as error:
        raise ValueError(str(error)) from error
    return read


def _with_valid_reads(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"reads": tuple(map(checked, recipe.reads))})


class RecipeBook(Record):
    version: Literal[1] = 1
    recipes: tuple[Annotated[Recipe, AfterValidator(_with_valid_reads)], ...] = ()


def load_recipes(folder: Path) -> tuple[Recipe, ...]:
    """The accepted recipes. It checks the file each time, so a running Hermes sees a change by its next turn."""
    try:
        status = (folder / FILE).stat()
    except FileNotFoundError:
        return ()
    return _parsed(folder / FILE, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=8)
def _parsed(path: Path, _stamp: tuple[int, int, int]) -> tuple[Recipe, ...]:
    return load_toml(path, RecipeBook).recipes


def own_words(request: str) -> str:
    """The part of a request that habits go by. A recipe holds no secret, so it is compared in its redacted form."""
    return redacted_head(own_lines(request), MAX_WORDING_CHARS)


@cache
def wording_parser() -> Callable[[str], Wording]:
    return lru_cache(maxsize=MAX_WORDINGS_KEPT)(WordingParser(rule_strategy().parser))


def names_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, MAX_NAMES)]
    except (OSError, ValueError):
        return []


def with_recipes(book: Iterable[Recipe], situation: Situation, evidence: Evidence) -> Evidence:
    """Adds the recipes that answer to this request, with their slots filled, less their files that are gone."""
    text, today = situation.request.text, evidence.today or day_of(situation.host.timezone)
    wording = wording_parser()(own_words(text))
    exact = cache(lambda: plain_text(redact(text)).split(" ") if len(text) <= MAX_REQUEST_CHARS else [])
    closeness, facts = scores(evidence, CLOSE_EXAMPLE), []
    for recipe in (recipe for recipe in book if recipe.cwd in (None, situation.request.cwd)):
        if not recipe.examples:
            reads = recipe.reads if recipe.answers_to(exact(), situation.request.cwd) else ()
        else:
            word = _word_for(recipe, wording, closeness, situation, today)
            reads = tuple(filled(read, word, today) for read in recipe.reads if word is not None)
        if reads := tuple(
            read for read in reads if read.tool != "read_file" or os.path.isfile(situation.absolute(read.path))
        ):
            found = recipe.model_copy(update={"reads": reads, "examples": ()})
            facts.append(Fact(kind=recipes.FACT, text=found.model_dump_json(), source=FILE))
    return evidence.model_copy(update={"facts": (*evidence.facts, *facts)}) if facts else evidence


def _word_for(
    recipe: Recipe, wording: Wording, closeness: Mapping[str, float], situation: Situation, today: date
) -> str | None:
    # Parsing the examples of every recipe would hold up a process's first turn.
    texts, close = " ".join(recipe.examples), tuple(closeness.get(example, 0) for example in recipe.examples)
    if recipe.keywords != (SLOT,) and not any(close) and not any(word[:4] in texts for word in wording.words):
        return None
    pattern = RequestPattern(
        frozenset(map(stem, recipe.keywords)), tuple(map(wording_parser(), recipe.examples)), recipe.similarity, close
    )

    def listing(folder: str) -> list[str]:
        return situation.look(("names", folder), lambda: names_in(situation.absolute(folder)))

    paths = (filled(read, SLOT, today).path for read in recipe.reads if SLOT in read.path)
    return pattern.word_for(wording, next((names_for(path, listing) for path in paths), None))


def _recipe_source(situation: Situation, evidence: Evidence) -> Evidence:
    book = load_recipes(data_folder(situation.home))
    return with_recipes(book, situation, evidence) if book else evidence


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [_recipe_source]


@hookimpl
def strategies() -> list[Strategy]:
    return [recipes.plan]
