"""From the requests that led to a read, to the trigger that tells others like them."""

from collections import Counter
from collections.abc import Sequence

from ...planner.prefetch.triggers import NEARLY_THE_SAME, RecipeTrigger
from ...planner.prefetch.wording import Wording, similarity

MIN_EXAMPLES = 5
KEYWORD_SHARE = 0.75
MAX_KEYWORDS = 6
MAX_EXAMPLES = 8
MAX_OTHER_WORDINGS = 4
# It lets two more words stand beside two keywords, and not three.
MAX_THRESHOLD = 0.6
LEEWAY = 0.85


def trigger_of(alike: Sequence[Wording], others: Sequence[Wording], strict: bool) -> RecipeTrigger:
    """`alike` share a word, and `others` led to the read without it. `strict` takes only nearly the same requests."""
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
    return RecipeTrigger(keywords, examples, NEARLY_THE_SAME if strict else _threshold(typical[-MAX_EXAMPLES:]))


def _distinct(wordings: Sequence[Wording], most: int) -> list[Wording]:
    return list({(each.words, each.changes, each.reservations): each for each in wordings if each.words}.values())[
        -most:
    ]


def _threshold(wordings: Sequence[Wording]) -> float:
    """A new wording may be as far from the examples as they are from one another, leaving aside the oddest."""
    nearest = sorted(
        max((similarity(one, other) for other in (*wordings[:place], *wordings[place + 1 :])), default=1)
        for place, one in enumerate(wordings)
    )
    usual = nearest[min(1, len(nearest) - 1)]
    # The less they have in common, the more it is their keywords alone that matter.
    return round(min(usual * min(LEEWAY, usual + 0.3), MAX_THRESHOLD), 2)
