"""The pattern that tells whether a request is one of a habit's, and how it is learned from past requests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..learning import MIN_EXAMPLES
from .slots import key_of, runs
from .wording import SLOT, Wording, similarity

NEARLY_THE_SAME = 0.85
SAME_MEANING = 0.8
# Below this, the examples had little in common but their keywords, so any order about those will do.
TOPIC = 0.3
KEYWORD_SHARE = 0.75
MAX_KEYWORDS = 6
MAX_EXAMPLES = 8
MAX_OTHER_WORDINGS = 4
# It lets two more words stand beside two keywords, and not three.
MAX_THRESHOLD = 0.6
LEEWAY = 0.85


class RequestPattern(NamedTuple):
    """The requests that a habit answers to."""

    keywords: frozenset[str]
    """Stems."""
    examples: tuple[Wording, ...]
    threshold: float
    """The similarity that a request with the keywords needs to one of the examples."""
    closeness: tuple[float, ...] = ()
    """Of the request to each example, in meaning, where a model has said."""

    def fits(self, wording: Wording) -> bool:
        return self._fits_by_words(wording) or self._fits_by_meaning(wording)

    def _fits_by_meaning(self, wording: Wording) -> bool:
        """Whether a model finds it close to an example. Models confuse weekly with monthly, so the words decide too."""
        has_some_keywords = 0 < len(self.keywords.intersection(wording.words)) < len(self.keywords)
        if has_some_keywords or SLOT in self.keywords:
            return False
        close = (
            example for example, score in zip(self.examples, self.closeness, strict=False) if score >= SAME_MEANING
        )
        return any(_agrees(wording, example) and _numbers(wording) == _numbers(example) for example in close)

    def _fits_by_words(self, wording: Wording) -> bool:
        if not self.keywords.issubset(wording.words):
            others = (example for example in self.examples if not self.keywords.issubset(example.words))
            return any(_agrees(wording, other) and similarity(wording, other) >= NEARLY_THE_SAME for other in others)
        if self._only_shares_words(wording):
            return False
        is_usual = any(_agrees(wording, example, any_order=self.threshold < TOPIC) for example in self.examples)
        return is_usual and any(similarity(wording, example) >= self.threshold for example in self.examples)

    def _only_shares_words(self, wording: Wording) -> bool:
        """Whether the keywords meet by chance, as "morning round" does in "good morning! round 2.7 up"."""
        phrase = self.keywords - {SLOT}
        is_parted = bool(phrase) and not wording.has_together(phrase)
        if is_parted and all(one.has_together(phrase) for one in self.examples if phrase.issubset(one.words)):
            return True
        return bool(_numbers(wording)) and not any(map(_numbers, self.examples))

    def word_for(self, wording: Wording, names: Mapping[str, str] | None) -> str | None:
        """What fills the slot, which is empty if there is none. None if the request does not fit.

        A path's slot takes one of `names`. Any other takes the only words that no example has.
        """
        if SLOT not in self.keywords:
            return "" if self.fits(wording) else None
        for start, end in runs(wording):
            spelled = wording.spellings[start:end]
            word = " ".join(spelled) if names is None else names.get(key_of(spelled))
            is_fit = word and (names is not None or self._unknown(wording) == list(range(start, end)))
            if is_fit and self.fits(wording.with_slot(start, end)):
                return word
        return None

    def _unknown(self, wording: Wording) -> list[int]:
        return [place for place, word in enumerate(wording.words) if all(word not in e.words for e in self.examples)]


def pattern_of(alike: Sequence[Wording], others: Sequence[Wording], strict: bool) -> RequestPattern:
    """Learns a pattern from requests that are `alike` in a word, and `others` that led to the read without it.

    With `strict` it fits only nearly the same requests.
    """
    counts = Counter(word for wording in alike for word in dict.fromkeys(wording.words))
    common = [word for word, count in counts.most_common(MAX_KEYWORDS) if count >= KEYWORD_SHARE * len(alike)]
    keywords = frozenset(common)
    typical = [wording for wording in alike if keywords.issubset(wording.words)] or alike
    # A request that shares nothing and came once is more likely a stray read than another wording.
    # One that came often is a habit of its own.
    times = Counter(wording.words for wording in others)
    rest = [wording for wording in alike if wording not in typical]
    rest += [
        wording
        for wording in others
        if 1 < times[wording.words] < MIN_EXAMPLES or not keywords.isdisjoint(wording.words)
    ]
    examples = (*_distinct(rest, MAX_OTHER_WORDINGS), *_distinct(typical, MAX_EXAMPLES))
    return RequestPattern(keywords, examples, NEARLY_THE_SAME if strict else _threshold(typical[-MAX_EXAMPLES:]))


def _distinct(wordings: Sequence[Wording], most: int) -> list[Wording]:
    distinct = {(each.words, each.changes, each.reservations): each for each in wordings if each.words}
    return list(distinct.values())[-most:]


def _threshold(wordings: Sequence[Wording]) -> float:
    """How alike a new wording must be: as alike as the examples are to each other, leaving aside the oddest."""
    nearest = sorted(
        max((similarity(one, other) for other in (*wordings[:place], *wordings[place + 1 :])), default=1)
        for place, one in enumerate(wordings)
    )
    usual = nearest[min(1, len(nearest) - 1)]
    # The less they have in common, the more it is their keywords alone that matter.
    return round(min(usual * min(LEEWAY, usual + 0.3), MAX_THRESHOLD), 2)


def _numbers(wording: Wording) -> set[str]:
    return {word for word in wording.words if word[0].isdigit()}


def _agrees(wording: Wording, example: Wording, any_order: bool = False) -> bool:
    """Whether two requests order the same. "Cancel the morning round" is not the morning round."""
    has_the_verb = set(wording.words) <= set(example.words)
    is_same_order = not wording.changes or bool({*wording.changes} & {*example.changes}) or has_the_verb
    return wording.reservations == example.reservations and (any_order or is_same_order)
