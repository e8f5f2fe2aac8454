"""Finds the words that lead to the same reads, and tests each finding on later turns than it was learned from."""

import posixpath
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from ...execution.evidence.situation import anchor
from ...execution.plugins.recipes import names_in
from ...planner.prefetch.recipes import MAX_READS, Read
from ...planner.prefetch.slots import filled, names_for, slots_in
from ...planner.prefetch.triggers import RecipeTrigger
from ...planner.prefetch.wording import SLOT, stem
from ...planner.prefetch.workspace import name_words
from .examples import Example, ReadKey, had_already
from .generalising import MIN_EXAMPLES, trigger_of
from .studied import StudiedTurn

MIN_TIMES = 3
MIN_EARLIER_TURNS = 2
MIN_SHARE = 0.6
MIN_WORD_SHARE = 0.15
MIN_PREDICTIONS = 2
MIN_PRECISION = 0.7
WHOLE_OPENING_SHARE = 0.75
# Habits change, so only the latest turns count, and a read must have been made lately.
WINDOW = 20
LATELY = 3
MAX_MAKERS = 100
MAX_CANDIDATES = 200
MAX_FAILED_SEEDS = 3

Wanted = Callable[[Example, Read], bool]
"""Whether a read is possible, allowed, and not planned already."""
Match = tuple[int, str]
"""A turn that a trigger fits, by its place, with the word that fills the slot."""


@dataclass(frozen=True)
class Habit:
    trigger: RecipeTrigger
    examples: Sequence[Example]
    """The latest turns that it fits."""
    reads: list[tuple[Read, int]]
    """Each with the number of those turns that made it."""
    support: int
    is_whole_opening: bool
    predicted: int
    confirmed: int
    """Of the reads that were predicted for a turn from the turns before it alone, those that the agent made."""


def find_habits(
    turns: Sequence[StudiedTurn],
    tilde: str,
    wanted: Wanted,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Iterator[Habit]:
    """`turns` come oldest first. Each directory has its own habits."""
    by_folder: dict[str | None, list[StudiedTurn]] = defaultdict(list)
    for turn in turns:
        by_folder[turn.example.cwd].append(turn)
    done = 0
    for cwd, group in by_folder.items():
        learner = _Learner(group, cwd or tilde, tilde, wanted)
        templates = learner.templates()
        for number, template in enumerate(templates):
            on_progress((done + len(group) * number / len(templates)) / len(turns))
            yield from learner.habits_of(template)
        done += len(group)


class _Learner:
    def __init__(self, turns: Sequence[StudiedTurn], cwd: str, tilde: str, wanted: Wanted) -> None:
        self._turns, self._tilde, self._wanted = turns, tilde, wanted
        self._makers: dict[ReadKey, list[int]] = defaultdict(list)
        self._saying: dict[str, list[int]] = defaultdict(list)
        self._explained: set[tuple[int, ReadKey]] = set()
        """The reads that a habit accounts for, or that the request named."""
        opened: dict[str, set[str]] = defaultdict(set)
        for place, turn in enumerate(turns):
            for word in set(turn.wording.words):
                self._saying[word].append(place)
            for template, instance in turn.templates.items():
                self._makers[template].append(place)
                folder, name = posixpath.split(instance.read.path)
                opened[folder or "."].add(name)
                if "." in name[1:] and name.lower() in turn.wording.text:
                    self._explained.add((place, instance.read))
        # Today's names stand in for those of the time, beside those that the agent opened.
        listing = cache(lambda folder: {*names_in(anchor(folder, cwd, tilde)), *opened.get(folder, ())})
        self._names_for = cache(lambda path: names_for(path, listing))

    def templates(self) -> list[ReadKey]:
        """The general before the particular, and the common before the rare."""
        common = [template for template, makers in self._makers.items() if len(makers) >= MIN_EXAMPLES - 1]
        return sorted(common, key=lambda template: (-_generality(template), -len(self._makers[template])))

    def habits_of(self, template: ReadKey) -> Iterator[Habit]:
        """Several requests may lead to one read. Each is sought from a word that its turns have and others lack."""
        tried, failures = set[str](), 0
        while failures < MAX_FAILED_SEEDS:
            makers = [place for place in self._makers[template][-MAX_MAKERS:] if self._is_open(place, template)]
            words = {place: set(self._turns[place].wording_for(template).words) for place in makers}
            counts = Counter(word for said in words.values() for word in said if word not in tried)
            seeds = sorted(word for word, count in counts.items() if count >= MIN_TIMES)
            if not seeds:
                return
            seed = SLOT if SLOT in seeds else max(seeds, key=lambda word: counts[word] ** 2 / len(self._saying[word]))
            tried.add(seed)
            group = [place for place in makers if seed in words[place]][-WINDOW:]
            habits = (self._habit(template, group, makers, strict) for strict in (False, True))
            if self._is_telling(seed, group) and (habit := next(filter(None, habits), None)):
                yield habit
            else:
                failures += 1

    def _is_telling(self, word: str, group: list[int]) -> bool:
        """Among thousands of turns, any few share some of the commonest words by chance."""
        saying = self._saying[word]
        return len(group) >= MIN_WORD_SHARE * (len(saying) - bisect_left(saying, group[0]))

    def _is_open(self, place: int, template: ReadKey) -> bool:
        return (place, self._turns[place].templates[template].read) not in self._explained

    def _habit(self, seed: ReadKey, group: list[int], makers: list[int], strict: bool) -> Habit | None:
        def trigger_before(end: int) -> RecipeTrigger:
            alike, rest = ([self._turns[p].wording_for(seed) for p in places if p < end] for places in (group, others))
            return trigger_of(alike, rest, strict)

        # Another request that shares this one read is another habit, not another wording of this one.
        known = {template for place in group for template in self._turns[place].templates}
        others = [p for p in makers if p not in group and self._turns[p].is_covered_by(known)][-WINDOW:]
        if seed.as_read().has_slot and len({self._turns[place].filling_of(seed) for place in group}) < MIN_TIMES:
            return None  # "Ticket 7" five times and "ticket 8" once say nothing about any ticket.
        trigger = trigger_before(len(self._turns))
        candidates = self._candidates(trigger, seed, group, others)
        matches = self._matches(trigger, seed, candidates)[-WINDOW:]
        reads = self._usual_reads(matches, seed, MIN_TIMES) if len(matches) >= MIN_EXAMPLES else []
        if seed not in reads or not _needs_no_context([self._turns[place] for place, _ in matches]):
            return None
        wanted = [read for read in reads if self._is_wanted(read, matches)]
        outcomes = self._tested(seed, group, candidates, trigger_before, set(reads) - set(wanted)) if wanted else []
        if wanted and (len(outcomes) < MIN_PREDICTIONS or sum(outcomes) < MIN_PRECISION * len(outcomes)):
            return None
        for place, word in {*matches, *self._matches(trigger, seed, self._makers[seed])}:
            turn = self._turns[place]
            self._explained |= {(place, turn.templates[read].read) for read in reads if turn.made(read, word)}
        if not wanted:
            return None
        turns = ((self._turns[place], word) for place, word in matches)
        made = [(turn, {read for read in reads if turn.made(read, word)}) for turn, word in turns]
        whole = sum(turn.is_covered_by(own) for turn, own in made)
        return Habit(
            trigger=trigger,
            examples=[turn.example for turn, _ in made],
            reads=[(read.as_read(), sum(read in own for _, own in made)) for read in wanted],
            support=sum(not own.isdisjoint(wanted) for _, own in made),
            is_whole_opening=whole >= WHOLE_OPENING_SHARE * len(made),
            predicted=len(outcomes),
            confirmed=sum(outcomes),
        )

    def _candidates(self, trigger: RecipeTrigger, seed: ReadKey, group: list[int], others: list[int]) -> list[int]:
        """The turns since the habit began that a trigger of it might fit, whatever the agent did in them."""
        if keywords := trigger.keywords - {SLOT}:
            # By the rarest alone: an earlier trigger may lack the others, and its mistakes must count.
            found = set(self._saying[min(sorted(keywords), key=lambda word: len(self._saying[word]))])
        elif SLOT in seed.path:
            words = (word for name in self._names(seed, group[-1]).values() for word in name_words(name))
            found = {place for word in words for place in self._saying.get(stem(word), ())}
        else:
            return []
        for example in trigger.examples:
            if not trigger.keywords.issubset(example.words) and (rest := set(example.words) - {SLOT}):
                found.update(self._saying[min(sorted(rest), key=lambda word: len(self._saying[word]))])
        return sorted({place for place in found if place >= group[0]} | {*group, *others})[-MAX_CANDIDATES:]

    def _names(self, template: ReadKey, place: int) -> Mapping[str, str]:
        return self._names_for(filled(template.path, SLOT, self._turns[place].day))

    def _matches(self, trigger: RecipeTrigger, seed: ReadKey, places: Sequence[int]) -> list[Match]:
        is_a_path = SLOT in seed.path
        words = (trigger.word_for(self._turns[p].wording, self._names(seed, p) if is_a_path else None) for p in places)
        return [(place, word) for place, word in zip(places, words, strict=True) if word is not None]

    def _record(self, template: ReadKey, matches: Sequence[Match]) -> list[bool]:
        """Whether each turn made the read, leaving out those that had its result already."""
        record = []
        for place, word in matches:
            turn = self._turns[place]
            made = turn.made(template, word)
            if made or not had_already(turn.example, template.as_read().filled(word, turn.day), self._tilde):
                record.append(made)
        return record

    def _usual_reads(self, matches: Sequence[Match], seed: ReadKey, min_times: int) -> list[ReadKey]:
        """Of several templates for the same reads, the most general."""
        made: dict[ReadKey, set[tuple[int, ReadKey]]] = defaultdict(set)
        for place, word in matches:
            for template, instance in self._turns[place].templates.items():
                if self._turns[place].made(template, word) and self._is_open(place, template):
                    made[template].add((place, instance.read))
        usual, taken = [], set[tuple[int, ReadKey]]()
        for template in sorted(
            made, key=lambda template: (template != seed, -_generality(template), -len(made[template]))
        ):
            if len(made[template] - taken) >= min_times:
                record = self._record(template, matches)
                if sum(record) >= MIN_SHARE * len(record) and any(record[-LATELY:]):
                    usual.append(template)
                    taken |= made[template]
        return usual[:MAX_READS]

    def _is_wanted(self, template: ReadKey, matches: Sequence[Match]) -> bool:
        makers = [self._turns[place] for place, word in matches if self._turns[place].made(template, word)]
        return any(self._wanted(turn.example, turn.templates[template].read.as_read()) for turn in makers[-MIN_TIMES:])

    def _tested(
        self,
        seed: ReadKey,
        group: list[int],
        candidates: list[int],
        trigger_before: Callable[[int], RecipeTrigger],
        unwanted: set[ReadKey],
    ) -> list[bool]:
        """Learns the habit again as the turns come in, and predicts the later ones by it."""
        later = [place + 1 for place in group[MIN_EARLIER_TURNS - 1 :]]
        outcomes = []
        for start, end in pairwise([*later[:MIN_EXAMPLES], *later[MIN_EXAMPLES::MIN_TIMES], len(self._turns)]):
            matches = self._matches(trigger_before(start), seed, [place for place in candidates if place < end])
            before, after = [m for m in matches if m[0] < start][-WINDOW:], [m for m in matches if m[0] >= start]
            for template in self._usual_reads(before, seed, MIN_EARLIER_TURNS):
                outcomes += self._record(template, after) if template not in unwanted else []
        return outcomes


def _generality(template: ReadKey) -> int:
    return sum(slots_in(str(value)) for _, value in template.arguments)


def _needs_no_context(turns: Sequence[StudiedTurn]) -> bool:
    """A "go on", five times in one afternoon's conversation, takes its meaning from that conversation."""
    occasions = {(turn.example.session, turn.day) for turn in turns}
    return len(occasions) >= MIN_TIMES or any(turn.example.opens_conversation for turn in turns)
