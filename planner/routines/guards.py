"""The guards of a routine: whether what the model did in past runs is enough to act in its place now.

Each guard raises `Unknown` with its reason, which goes into the run's receipt.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import chain, combinations, islice, permutations
from typing import NamedTuple

from ..learning import MIN_EXAMPLES, WINDOW
from .evidence import DAY_S, HOUR_S, WEEK_S, Deed, Experience, Sample, Situation, bounds, is_within

MIN_ANSWERS = 10
MANY_VALUES = 6
FRESH_S = 4 * WEEK_S
_MAX_FURTHER_SHARE = 0.3
_MIN_RELATED = 3
_RATIO_SLACK = 1.5
_AGE_REACH_S = 2 * HOUR_S


class Unknown(Exception):
    """A guard did not hold, so the model decides."""


class Precedents(NamedTuple):
    support: list[Sample]
    """The times when the model did this on such a result, with no further work."""
    alike: list[Sample]
    """All that it did on results that the same guard would let through."""


def for_a_write(experience: Experience, now: Situation) -> Precedents:
    """The evidence for a step that may write. The model must always have made it after these results."""
    evidence = _known(experience, now, ["made"], MIN_EXAMPLES)
    if now.has_results:
        against = [sample for sample in evidence.alike if sample.did != "made"]
    else:  # With nothing seen yet, a model that left the step out has strayed, or has heeded the clock.
        recent = [*evidence.alike[-MIN_ANSWERS:], *at_this_hour(evidence.alike, now)]
        against = [sample for sample in recent if sample.did == "skipped"]
    if against:
        raise Unknown("the model has not always made this step after such results")
    return _current(evidence, now)


def for_an_answer(experience: Experience, now: Situation) -> Precedents:
    evidence = _known(experience, now, ["silent", "spoke"], MIN_ANSWERS)
    return _without_work(evidence, now)


def for_silence(experience: Experience, now: Situation, basis: str) -> Precedents:
    evidence = _known(experience, now, ["silent"], MIN_ANSWERS)
    unprompted = [sample for sample in at_this_hour(experience.samples[basis], now) if not sample.further]
    if any(sample.did == "spoke" for sample in (*evidence.alike, *unprompted)):
        raise Unknown("the model has not always been silent on this result")
    return _without_work(evidence, now)


def for_a_chosen_silence(experience: Experience, now: Situation) -> Precedents:
    """The evidence for a silence that the operator chose, whatever the model says of the result."""
    evidence = _known(experience, now, ["silent", "spoke"], MIN_ANSWERS, counts_digging=True)
    require_fresh(evidence.support, now)
    return evidence


def at_this_hour(samples: Sequence[Sample], now: Situation) -> list[Sample]:
    """The samples from this hour of the week, in the last four weeks."""
    hour, oldest = now.time % WEEK_S // HOUR_S, now.time - FRESH_S - HOUR_S
    return [sample for sample in samples if sample.time % WEEK_S // HOUR_S == hour and sample.time > oldest]


def require_fresh(support: Sequence[Sample], now: Situation) -> None:
    if not at_this_hour(support, now):
        raise Unknown("the model has not seen this result at this hour of the week")
    if support[-1].time < now.since:
        is_daily = now.since % DAY_S == 0
        raise Unknown(
            f"the model has not seen this result {'today' if is_daily else 'since a time that matters to the job'}"
        )


def moving_places(samples: Sequence[Sample]) -> list[int]:
    """Which numbers have taken many values."""
    columns = zip(*(sample.numbers for sample in samples), strict=True)
    return [place for place, values in enumerate(columns) if len(set(values)) >= MANY_VALUES]


def matching(numbers: Sequence[float], moving: Collection[int]) -> Callable[[Sample], bool]:
    """A test of whether a sample has the same numbers, apart from those that move."""
    fixed = [(place, number) for place, number in enumerate(numbers) if place not in moving]
    return lambda sample: all(sample.numbers[place] == number for place, number in fixed)


def _known(
    experience: Experience, now: Situation, deeds: Collection[Deed], needed: int, counts_digging: bool = False
) -> Precedents:
    samples, ended = experience.samples[now.key], experience.ended.get(now.key, 0)
    support = [
        sample
        for sample in samples
        if sample.did in deeds and (counts_digging or not sample.further) and sample.time > ended
    ]
    moving = moving_places(support) if now.numbers else []
    if now.numbers:
        support = list(filter(matching(now.numbers, moving), support))
    if len(support) < needed:
        raise Unknown(
            f"the model has dealt with this result {len(support)} times with no further work, and it takes {needed}"
        )
    _require_known_ages(experience, now, support)
    if not moving:
        return Precedents(support, [sample for sample in samples if sample.numbers == now.numbers])

    @cache
    def was_seen(left: int, right: int, order: int, times: int) -> bool:
        seen = (sample for sample in support if _order(sample.numbers, left, right) == order)
        return len(list(islice(seen, times))) == times

    def keeps_relations(numbers: Sequence[float], times: int) -> bool:
        return all(was_seen(*pair, _order(numbers, *pair), times) for pair in combinations(moving, 2)) and all(
            any(_is_in_proportion(numbers, sample.numbers, *pair) for sample in support)
            for pair in permutations(moving, 2)
        )

    hour, oldest = now.time % DAY_S // HOUR_S, now.time - FRESH_S
    hourly = [sample for sample in support if sample.time % DAY_S // HOUR_S == hour and sample.time > oldest]
    if not (hourly and is_within(now.numbers, bounds(hourly))):
        raise Unknown("a number is outside the range seen at this hour of the day")
    if not keeps_relations(now.numbers, _MIN_RELATED):
        raise Unknown("two numbers stand in a new relation to each other")
    limits, supporting = bounds(support), set(map(id, support))
    others = (sample for sample in samples if id(sample) not in supporting and is_within(sample.numbers, limits))
    alike = [*support, *(sample for sample in others if keeps_relations(sample.numbers, 1))]
    return Precedents(support, sorted(alike))


def _require_known_ages(experience: Experience, now: Situation, support: Sequence[Sample]) -> None:
    """Raises if a time in the result is older than the model has let pass, as that of a stopped heartbeat is."""
    for place, age in enumerate(now.ages):
        on_this_result = ((age - now.time + sample.time) % DAY_S for sample in support)
        on_others = (sample.numbers[place] for sample in experience.samples[now.ages_key])
        # Not just any greater age: a clock that is a little ahead reads as nearly a day old.
        if not any(age <= seen <= age + _AGE_REACH_S for seen in chain(on_this_result, on_others)):
            raise Unknown("a time in the result is older than any that the model has let pass")


def _without_work(evidence: Precedents, now: Situation) -> Precedents:
    if any(sample.further == "write" for sample in at_this_hour(evidence.alike, now)):
        raise Unknown("at this hour of the week, the model has gone on to a call that may write")
    return _current(evidence, now)


def _current(evidence: Precedents, now: Situation) -> Precedents:
    recent = evidence.alike[-WINDOW:]
    has_strayed = recent[-1].further or recent[-1].did == "replaced"
    if has_strayed or sum(bool(sample.further) for sample in recent) > _MAX_FURTHER_SHARE * len(recent):
        raise Unknown("the model has lately done further work on this result")
    require_fresh(evidence.support, now)
    return evidence


def _order(numbers: Sequence[float], left: int, right: int) -> int:
    return (numbers[left] > numbers[right]) - (numbers[left] < numbers[right])


def _is_in_proportion(numbers: Sequence[float], seen: Sequence[float], part: int, whole: int) -> bool:
    """Whether a ratio is near one seen. After `40 errors in 9,000` and `1 in 80`, `40 errors in 80` is not."""
    return abs(numbers[part] * seen[whole]) <= _RATIO_SLACK * abs(seen[part] * numbers[whole])
