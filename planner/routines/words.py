"""Chooses which of the model's own earlier answers may be given again, with nothing stale in it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from statistics import fmean

from ..learning import WINDOW
from .evidence import DAY_S, HOUR_S, Sample, Situation
from .guards import MIN_ANSWERS, Precedents, Unknown, at_this_hour, require_fresh
from .results import numbers_in
from .timestamps import SLACK_S, timestamps_in

_VOCABULARY_ANSWERS, _WIDE_VOCABULARY_ANSWERS = 60, 200
_MIN_SPOKEN_SHARE = 0.25
_MAX_RARE_SHARE = 0.1
_MAX_NEW_SHARE = 0.5
_TYPICAL_SHARE = 0.25
_MIN_NEWS_WORDS = 2
# Chinese and Japanese have no spaces, and a symbol such as a red circle can be all the news.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\u2600-\u27bf\U0001f300-\U0001faff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")
_NAME = re.compile(r"(?<=[\w,:] )[^\W\d_a-z]\w+")


def words_for(evidence: Precedents, now: Situation, results: str, instructions: str) -> str:
    """Picks a past answer to repeat. `results` is the text that this run's steps and its first message gave."""
    spoken = [sample for sample in evidence.support if sample.did == "spoke"]
    recent = evidence.support[-WINDOW:]
    if sum(sample.did == "spoke" for sample in recent) < _MIN_SPOKEN_SHARE * len(recent):
        raise Unknown("the model is mostly silent on this result, but has not always been")
    require_fresh(spoken, now)
    midnight, shown = now.time // DAY_S * DAY_S, words_in(results) | words_in(instructions)
    today = [sample for sample in spoken if sample.time >= midnight]
    before = spoken[: len(spoken) - len(today)][-_VOCABULARY_ANSWERS:]
    uses = Counter(chain.from_iterable(words_in(sample.words) for sample in spoken[-_WIDE_VOCABULARY_ANSWERS:]))
    # It takes more new words to be news from a model that finds a few for most of its answers.
    one_offs = sorted(sum(uses[word] == 1 for word in _wording(s.words)) for s in spoken[-_VOCABULARY_ANSWERS:])
    news_words = _MIN_NEWS_WORDS + one_offs[len(one_offs) * 3 // 4]
    news_began = _start_of_the_latest_news(spoken, news_words)
    candidates = [sample for sample in _ordinary_at_this_hour(spoken, now, news_words) if sample.time >= news_began]
    if len(before) >= MIN_ANSWERS and any(is_unusual(sample.words, before, shown) for sample in today):
        # Today is unlike other days, so what was said in other weeks does not stand for it.
        candidates = [sample for sample in candidates if sample.time >= now.time // HOUR_S * HOUR_S]
    said_today = _vocabulary(today)
    # A number that neither the results nor the job give, such as "5 days left", must have lasted from day to day.
    lasting = words_in(results) | (said_today & (words_in(instructions) | _vocabulary(before)))
    for sample in reversed(candidates):
        text, words = sample.words, words_in(sample.words)
        rare = [word for word in words - shown if uses[word] < 2]
        names = {name.lower() for name in _NAME.findall(text) if name[0].isupper()}
        if (
            words
            and len(rare) <= _MAX_RARE_SHARE * len(words)
            and words - _wording(text) <= lasting
            and names <= words_in(results) | said_today.difference(rare)
            and all(text[stamp.start : stamp.end] in results for stamp in timestamps_in(text))
            and _fits_the_numbers(sample, spoken, now)
        ):
            return text
    raise Unknown("nothing that the model said of this result at this hour can be said again as it stands")


def is_unusual(text: str, earlier: Sequence[Sample], shown: frozenset[str] = frozenset()) -> bool:
    """Whether an answer says something else, as far as its words can tell, and not the same in other words."""
    words = words_in(text)
    return len(words - shown - _vocabulary(earlier[-_VOCABULARY_ANSWERS:])) >= _MAX_NEW_SHARE * len(words)


def least_usual_first(spoken: Sequence[Sample]) -> list[str]:
    """Each distinct answer, the least usual first, so that a real notice stands before the chatter."""
    uses = Counter(word for sample in spoken for word in words_in(sample.words))
    answers = dict.fromkeys(sample.words for sample in spoken if words_in(sample.words))
    return sorted(answers, key=lambda text: fmean(uses[word] for word in words_in(text)))


@lru_cache(maxsize=1_024)
def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _vocabulary(samples: Iterable[Sample]) -> frozenset[str]:
    return frozenset().union(*map(words_in, {sample.words for sample in samples}))


def _start_of_the_latest_news(spoken: Sequence[Sample], news_words: int) -> float:
    """When the model began to use the newest words of its latest answer. They may be a warning that is still due."""
    firsts = [
        next(sample.time for sample in spoken if word in sample.words.lower() and word in words_in(sample.words))
        for word in _wording(spoken[-1].words)
    ]
    return min(sorted(firsts)[-news_words:], default=0)


def _ordinary_at_this_hour(spoken: Sequence[Sample], now: Situation, news_words: int) -> list[Sample]:
    """This hour's answers, less any that is unique to it, such as a reminder. When one is due, it raises `Unknown`."""
    answers, hour = at_this_hour(spoken, now), now.time // HOUR_S * HOUR_S
    elsewhere = [sample for sample in spoken if (sample.time - hour) % DAY_S >= HOUR_S][-_WIDE_VOCABULARY_ANSWERS:]
    if len(elsewhere) < MIN_ANSWERS:
        return answers
    usual = _vocabulary(elsewhere)
    special = [s for s in answers if not s.words or len(_wording(s.words) - usual) >= news_words]
    turns = [hour + max(sample.time % HOUR_S - SLACK_S, 0) for sample in special if sample.time < hour]
    if turns and any(spoken[-1].time < turn <= now.time for turn in (hour, *turns)):
        raise Unknown("at this time of the week, the model has said something that it says at no other hour")
    return [sample for sample in answers if sample not in special]


def _fits_the_numbers(said: Sample, spoken: Sequence[Sample], now: Situation) -> bool:
    """Whether an answer suits these numbers.

    What was said at 40 is said at 90 only if the model said it that far out.
    """
    numbers = numbers_in(said.words)
    for place, (then, value) in enumerate(zip(said.numbers, now.numbers, strict=True)):
        if then == value:
            continue
        beyond = [sample for sample in spoken if (sample.numbers[place] - value) * (value - then) >= 0]
        behind = _vocabulary(sample for sample in spoken if (sample.numbers[place] - then) * (value - then) <= 0)
        added = Counter(word for sample in beyond for word in _wording(sample.words) - behind)
        if (
            not words_in(said.words) <= _vocabulary(beyond)
            or max(added.values(), default=0) >= _TYPICAL_SHARE * len(beyond)
            or (numbers and not any(numbers_in(sample.words) == numbers for sample in beyond))
        ):
            return False
    return True


@lru_cache(maxsize=1_024)
def _wording(text: str) -> frozenset[str]:
    return frozenset(word for word in words_in(text) if not any(map(str.isdigit, word)))
