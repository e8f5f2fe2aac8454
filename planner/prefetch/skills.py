"""Ranks skills against a request, by BM25 over their names and descriptions, and by meaning where it is known."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

MAX_QUERY_TERMS = 60
NAME_WEIGHT = 2
# One shared word, even the skill's name, is as a rule chance.
MAX_WORD_SCORE, MIN_SCORE = 1.4, 1.6
MIN_LEAD = 1.25
# Below the first, meaning adds nothing. At the second it is enough without a shared word.
CHANCE_CLOSENESS, ENOUGH_CLOSENESS = 0.2, 0.4
_SATURATION, _LENGTH_EFFECT = 1.2, 0.5
_TERM = re.compile(r"[\u3400-\u9fff가-힣]+|[^\W_\u3400-\u9fff가-힣]{2,}")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$")


class DescribedSkill(NamedTuple):
    name: str
    description: str


class RankedSkill(NamedTuple):
    name: str
    score: float
    """About the number of words that the request shares with this skill and no other."""


def rank_skills(
    text: str, skills: tuple[DescribedSkill, ...], closeness: Mapping[str, float] | None = None
) -> list[RankedSkill]:
    """The skills that share anything with a text, best first. `closeness` is in meaning, by a skill's name."""
    postings, scores = _postings(skills), defaultdict[str, float](float)
    for term in list(dict.fromkeys(_terms(text)))[:MAX_QUERY_TERMS]:
        for name, weight in postings.get(term, ()):
            scores[name] += weight
    for name, close in (closeness or {}).items():
        if close > CHANCE_CLOSENESS:
            scores[name] += MIN_SCORE * (close - CHANCE_CLOSENESS) / (ENOUGH_CLOSENESS - CHANCE_CLOSENESS)
    return [RankedSkill(*scored) for scored in sorted(scores.items(), key=lambda scored: (-scored[1], scored[0]))]


def clear_winner(ranked: Sequence[RankedSkill]) -> str | None:
    is_clear = ranked and ranked[0].score >= max([MIN_SCORE, *(MIN_LEAD * other.score for other in ranked[1:2])])
    return ranked[0].name if is_clear else None


@lru_cache(maxsize=4)
def _postings(skills: tuple[DescribedSkill, ...]) -> dict[str, list[tuple[str, float]]]:
    """For each term, the skills that have it and what it adds to their scores."""
    counts = {skill.name: Counter(_terms(skill.name) * NAME_WEIGHT + _terms(skill.description)) for skill in skills}
    holders = Counter(term for terms in counts.values() for term in terms)
    usual_length = sum(terms.total() for terms in counts.values()) / max(len(counts), 1) or 1
    rarity = {n: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for n in {1, *holders.values()}}
    postings = defaultdict(list)
    for name, terms in counts.items():
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * terms.total() / usual_length)
        for term, count in terms.items():
            weight = rarity[holders[term]] / rarity[1] * count * (_SATURATION + 1) / (count + damping)
            postings[term].append((name, min(weight, MAX_WORD_SCORE)))
    return postings


def _terms(text: str) -> list[str]:
    return [term for word in _TERM.findall(text.lower()) for term in _stems(word)]


@lru_cache(maxsize=1 << 14)
def _stems(word: str) -> tuple[str, ...]:
    """A word's stems. Chinese has no spaces and Korean attaches its particles, so both go by pairs of characters."""
    if word[0] >= "\u3400":
        return tuple(word[start : start + 2] for start in range(len(word) - 1))
    return (word[:5] if "а" <= word[0] <= "я" else _ENDING.sub("", word),)
