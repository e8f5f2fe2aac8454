"""Adds what the model knows to a question for `lookup.search`, which itself never loads a model."""

import re
from functools import cache
from typing import Any

from ....planner.language.note_mentions import NoteMentions
from ...evidence.languages import LANGUAGES, languages
from ..text.words import parse_query
from ..vault import Vault
from .client import embedder_of

_WORD = re.compile(r"\[\[.*?\]\]|\S+")


def by_meaning(vault: Vault, query: str, sentence: str, must_confine: bool, seconds: float) -> dict[str, Any]:
    """The fields to add. There are none while the model is cold, missing or late, or has no vectors to rank."""
    if not (embedder := embedder_of(vault)) or not parse_query(query or sentence).terms:
        return {}
    if not (nearest := embedder.nearest(vault, sentence or query, must_confine, seconds)) or not nearest.notes:
        return {}
    return {"near": nearest.notes, "words": _telling_words(query or sentence)}


def _telling_words(text: str) -> str:
    """A note that shares "when is the" with a question is no closer to it for that."""
    is_small = _mentions().is_small
    return " ".join(word for word in _WORD.findall(text) if not is_small(word.strip("?!.,;:"))) or text


@cache
def _mentions() -> NoteMentions:
    return NoteMentions(language.notes for language in languages(LANGUAGES))
