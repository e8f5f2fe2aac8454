"""Ranks skills against a request, by BM25 over their names and descriptions, and by meaning where it is known."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache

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


Skills = tuple[tuple[str, str], ...]
"""Each a name and its description."""


def best_skill(text: str, skills: Skills, closeness: Mapping[str, float]) -> str | None:
    """The skill that fits a text clearly better than any other. `closeness` is in meaning, by a skill's name."""
    # A score is about the number of words that the text shares with this skill and no other.
    postings, scores = _postings(skills), defaultdict[str, float](float)
    for term in list(dict.fromkeys(_terms(text)))[:MAX_QUERY_TERMS]:
        for name, weight in postings.get(term, ()):
            scores[name] += weight
    for name, close in closeness.items():
        if close > CHANCE_CLOSENESS:
            scores[name] += MIN_SCORE * (close - CHANCE_CLOSENESS) / (ENOUGH_CLOSENESS - CHANCE_CLOSENESS)
    best, second, *_ = [*heapq.nlargest(2, scores.values()), 0, 0]
    return max(scores, key=scores.__getitem__) if best >= max(MIN_SCORE, MIN_LEAD * second) else None


@lru_cache(maxsize=4)
def _postings(skills: Skills) -> dict[str, list[tuple[str, float]]]:
    """For each term, the skills that have it and what it adds to their scores."""
    counts = {name: Counter(_terms(name) * NAME_WEIGHT + _terms(description)) for name, description in skills}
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
