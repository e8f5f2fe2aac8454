"""The evidence that comes from the embedding model: how close the request is to notes, skills and habits."""

import heapq
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...planner.errors import PlannerError
from ...planner.evidence import Evidence, Fact
from ...planner.prefetch.meaning import CLOSE_EXAMPLE, CLOSE_SKILL, CLOSEST_NOTE, OWN_LIFE, scored
from ...policy.settings.config import Settings
from ..authority.state import is_paused
from ..evidence.situation import Situation
from ..notes.location import locate
from ..notes.meaning.client import embedder_of
from ..notes.vault import Vault
from ..sandbox.confine import confinement_obstacle
from ..storage.home import data_folder
from .recipes import load_recipes, own_words

# Of the turn's time. A deadline of many seconds, as that of `plan`, also has room for the model to load.
_SHARE, _SHARE_IF_LONG, _LONG_S = 0.2, 0.5, 10
_MAX_CLOSE = 10
_MAX_DESCRIPTION_CHARS = 300


def meaning_source(situation: Situation, evidence: Evidence) -> Evidence:
    """A replay goes by words alone, since thousands of turns would each wait for the model."""
    if "BRAIN" not in situation.flags or situation.snapshot is not None:
        return evidence
    facts = tuple(_facts(situation, evidence))
    return evidence.model_copy(update={"facts": (*evidence.facts, *facts)}) if facts else evidence


def warm_up(home: Path, settings: Settings) -> None:
    """Starts loading the model, and does not wait for it."""
    if (vault := _usable_vault(home, settings)) and (embedder := embedder_of(vault)):
        embedder.nearest(vault, "hello", not settings.allow_unconfined_reads, 0)


def _usable_vault(home: Path, settings: Settings) -> Vault | None:
    if not settings.brain.vault or settings.brain.url or is_paused(data_folder(home)):
        return None
    try:
        return None if confinement_obstacle(settings.allow_unconfined_reads) else locate(home, settings.brain)
    except PlannerError:
        return None


def _facts(situation: Situation, evidence: Evidence) -> Iterator[Fact]:
    if not (vault := _usable_vault(situation.home, situation.settings)) or not (embedder := embedder_of(vault)):
        return
    text, must_confine = own_words(situation.request.text).strip(), not situation.settings.allow_unconfined_reads
    deadline_s = situation.settings.deadline_ms / 1000
    seconds = deadline_s * (_SHARE_IF_LONG if deadline_s > _LONG_S else _SHARE)
    stop_at = time.monotonic() + seconds
    if not text or not (nearest := embedder.nearest(vault, text, must_confine, seconds)):
        return
    yield scored(OWN_LIFE, text, nearest.own_life)
    if nearest.notes:
        yield scored(CLOSEST_NOTE, "", nearest.notes[0].closeness)
    others = _skills_and_examples(situation, evidence)
    if others and (
        found := embedder.likeness(vault, text, [*others.values()], must_confine, stop_at - time.monotonic())
    ):
        for kind in (CLOSE_SKILL, CLOSE_EXAMPLE):
            of_kind = ((score, name) for (its_kind, name), score in zip(others, found, strict=True) if its_kind == kind)
            yield from (scored(kind, name, score) for score, name in heapq.nlargest(_MAX_CLOSE, of_kind))


def _skills_and_examples(situation: Situation, evidence: Evidence) -> Mapping[tuple[str, str], str]:
    """The text to embed for each fact's kind and name."""
    skills = {
        (CLOSE_SKILL, fact.text): f"{fact.text.replace('-', ' ')}: {fact.detail[:_MAX_DESCRIPTION_CHARS]}"
        for fact in evidence.facts
        if fact.kind == "skill"
    }
    book = (
        recipe for recipe in load_recipes(data_folder(situation.home)) if recipe.cwd in (None, situation.request.cwd)
    )
    return skills | {(CLOSE_EXAMPLE, example): example for recipe in book for example in recipe.examples}
