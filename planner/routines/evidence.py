"""What the model did in each situation of a job: after which results it made a step, was silent, or spoke."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from ..calls import Call
from ..capabilities.tool_names import capability_of
from ..graph import Task
from .binding import Step, bind
from .results import Result, digest, output_of, read_result
from .runs import INERT, Run, is_own
from .timestamps import speaks_of_the_calendar
from .wording import may_write

HOUR_S, DAY_S, WEEK_S = 3_600, 86_400, 604_800
MAX_WORDS_CHARS = 2_000
_MAX_AGES = 8
_THIN_EVERY = 250
_KEPT_LATEST, _KEPT_AN_HOUR, _KEPT_EXCEPTIONS = 60, 4, 200

Deed = Literal["made", "skipped", "replaced", "silent", "spoke"]
"""A step was made, left out, or `replaced` by another call that may write. An answer was silent or not."""
Further = Literal["", "read", "write"]


class Sample(NamedTuple):
    """What the model did once."""

    time: float
    """By the operator's clock."""
    numbers: tuple[float, ...]
    did: Deed
    further: Further = ""
    """What else it did first, beyond the routine's steps."""
    words: str = ""


class Situation(NamedTuple):
    """What the model has seen when it comes to a decision."""

    key: str
    """Equal where the basis, the skills, what plugins added and the shapes of the results are."""
    time: float
    numbers: tuple[float, ...]
    since: float
    """The model must have been asked since this moment of today."""
    has_results: bool
    """False while it has seen only instructions."""
    ages: tuple[float, ...] = ()
    """How long ago each time of day in the results was, such as a heartbeat's."""
    ages_key: str = ""
    """Equal where the results differ only in their timestamps and numbers."""


@dataclass
class Experience:
    samples: Mapping[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    """By situation, oldest first. Looking one up adds it."""
    tools: dict[str, float] = field(default_factory=dict)
    """When the model last needed each."""
    skills: dict[str, str] = field(default_factory=dict)
    """A digest of each skill step's text when it was last loaded."""
    ended: dict[str, float] = field(default_factory=dict)
    """When a control last disagreed in a situation. Nothing from before then speaks for it."""
    unchecked: dict[str, int] = field(default_factory=dict)
    """For each step and for the answer, in how many runs the routine has given it since its last control."""
    uncovered: list[str] = field(default_factory=list)
    """The sessions in which steps ran and no answer followed. Their results go with the next run."""

    def learn(self, tasks: Sequence[Task], run: Run) -> str | None:
        """Learns from a run. Returns the key of the situation in which the model answered, if it made the steps."""
        if run.answer is None and any(is_own(call) and call.tool not in INERT for call in run.calls):
            self.uncovered.append(run.session)
        elif run.answer is not None and run.handling == "carried":
            self.uncovered.clear()
        if run.handling:
            return None
        self.tools |= {capability_of(call.tool): run.period.local for call in run.calls if not is_own(call)}
        if run.answer is None:
            return None
        steps = bind(tasks, run)
        self.skills |= _skills(steps)
        for key, sample in self.samples_of(tasks, steps, run):
            samples = self.samples[key]
            # Most situations never come again, and their words would fill the store.
            samples.append(sample if len(samples) > 1 else sample._replace(words=""))
            if len(samples) % _THIN_EVERY == 0:
                samples[:] = _thinned(samples)
        return None if key == run.basis else key

    def samples_of(self, tasks: Sequence[Task], steps: Sequence[Step], run: Run) -> Iterator[tuple[str, Sample]]:
        """What a finished run shows, each with the key of its situation. The routine's own steps show nothing."""
        time, others = run.period.local, _other_calls(steps, run)
        further: Further = "write" if any(map(may_write, others)) else "read" if others else ""
        for step in steps:
            if step.made and is_own(step.made):
                continue
            if step.task.effect == "read":
                yield from [(read_key(step, run), Sample(time, (), "made"))] if step.made else []
            elif all(seen.made or seen.is_skill for seen in seen_before(step, steps)):
                situation = self.situation(step, steps, run)
                did: Deed = "made" if step.made else "replaced" if further == "write" else "skipped"
                has_looked = step.made and any(call.round < step.made.round for call in others)
                yield from _keyed(situation, Sample(time, situation.numbers, did, "read" if has_looked else ""))
        did = "silent" if run.is_silent else "spoke"
        has_all = len(steps) == len(tasks) and all(step.made or step.is_skill for step in steps)
        # Under the basis itself: every run, and whether it answered without even looking.
        yield run.basis, Sample(time, (), did, "" if not has_all and not others else "read")
        if has_all:
            situation = self.situation(None, steps, run)
            words = "" if run.is_silent or len(run.answer or "") > MAX_WORDS_CHARS else run.answer or ""
            yield from _keyed(situation, Sample(time, situation.numbers, did, further, words))

    def situation(self, step: Step | None, steps: Sequence[Step], run: Run) -> Situation:
        """What the model had seen before that step or, with None, before the answer."""
        seen = seen_before(step, steps) if step else steps
        results = [run.read_data, *(_result(past.made, run) for past in seen if past.made and not past.is_skill)]
        loaded = self.skills | _skills(seen)
        skills = [loaded.get(past.task.id) for past in seen if past.is_skill]
        key = digest(run.basis, step and step.task.id, skills, run.added, [result.shape for result in results])
        numbers = tuple(number for result in results for number in result.numbers)
        now, named = run.period.local, [time for result in (run.read_instructions, *results) for time in result.times]
        rules = (run.instructions, *(past.text for past in seen if past.is_skill))
        is_dated = run.read_instructions.has_date or any(map(speaks_of_the_calendar, rules))
        unit = HOUR_S if is_dated or any(time > now for time in named) else DAY_S
        since = max([now // unit * unit, *(time for time in named if time <= now)])
        ages = tuple((now - time) % DAY_S for result in results for time in result.times)
        ages_key = digest(run.basis, step and step.task.id, [result.template for result in results], len(ages))
        return Situation(key, now, numbers, since, bool(run.data or run.added) or len(results) > 1, ages, ages_key)


def _keyed(situation: Situation, sample: Sample) -> Iterator[tuple[str, Sample]]:
    """Files a sample under its situation, and under its timestamps' ages, so those are known on later days too."""
    if 0 < len(situation.ages) <= _MAX_AGES and sample.did in ("made", "silent") and not sample.further:
        yield situation.ages_key, sample._replace(numbers=tuple(map(round, situation.ages)))
    yield situation.key, sample


def read_key(step: Step, run: Run) -> str:
    """The key of the evidence for a read. A read harms nothing, so earlier results play no part."""
    return digest(run.basis, step.task.id)


def seen_before(step: Step, steps: Sequence[Step]) -> Sequence[Step]:
    """The steps of earlier rounds."""
    return steps[: next(place for place, other in enumerate(steps) if other.task.needs == step.task.needs)]


def bounds(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    """The least and the greatest value of each number."""
    return [(min(values), max(values)) for values in zip(*(sample.numbers for sample in samples), strict=True)]


def is_within(numbers: Sequence[float], limits: Sequence[tuple[float, float]]) -> bool:
    return all(low <= number <= high for number, (low, high) in zip(numbers, limits, strict=True))


def _result(call: Call, run: Run) -> Result:
    return read_result(output_of(call.tool, call.result or ""), run.period)


def _skills(steps: Sequence[Step]) -> dict[str, str]:
    return {step.task.id: _skill_digest(step.text) for step in steps if step.is_skill and step.made}


_skill_digest = lru_cache(maxsize=64)(digest)


def _other_calls(steps: Sequence[Step], run: Run) -> list[Call]:
    """The run's calls beyond the steps. A step that was made again, with the same result, does not count."""
    first = {step.meaning.key: step.made for step in steps if step.made}

    def is_step(key: str, call: Call) -> bool:
        return key in first and (call is first[key] or _result(call, run).shape == _result(first[key], run).shape)

    calls = zip(run.keys, run.calls, strict=True)
    return [call for key, call in calls if call.tool not in INERT and not is_step(key, call)]


def _thinned(samples: Sequence[Sample]) -> list[Sample]:
    """The samples worth keeping: the latest, a few for each hour of the week, and the exceptions."""
    usual = [sample for sample in samples if sample.did in ("made", "silent")]
    limits, counts = bounds(usual), Counter[object]()
    # What the model does once in an hour, it mostly does in the first run.
    openers = {sample.time // HOUR_S: sample for sample in reversed(samples) if sample.words}
    kept = []
    for age, sample in enumerate(reversed(samples)):
        kind = (sample.time % WEEK_S // HOUR_S, sample.did, sample.further)
        counts[kind] += 1
        is_needed = age < _KEPT_LATEST or counts[kind] <= _KEPT_AN_HOUR
        is_needed |= sample is openers.get(sample.time // HOUR_S) and sample.time > samples[-1].time - WEEK_S
        if usual and not is_needed and sample.did not in ("made", "silent") and is_within(sample.numbers, limits):
            is_needed = not counts[sample.numbers] and counts["exceptions"] < _KEPT_EXCEPTIONS
            counts.update([sample.numbers, "exceptions"] * is_needed)
        kept += [sample] * is_needed
    return kept[::-1]
