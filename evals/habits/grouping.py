"""Finds habits: groups the turns whose requests are alike, gives each group to the learner, and tests the result."""

import hashlib
import json
import posixpath
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ...execution.evidence.situation import anchor
from ...execution.plugins.recipes import names_in
from ...planner.calls import Call
from ...planner.date_slots import with_dates
from ...planner.learning import MIN_EXAMPLES, USUAL_READ, WINDOW, Makers, learn
from ...planner.prefetch.recipes import MAX_READS, Recipe
from ...planner.prefetch.request_pattern import RequestPattern, pattern_of
from ...planner.prefetch.slots import filled, names_for, slots_in
from ...planner.prefetch.wording import SLOT, stem
from ...planner.prefetch.workspace import name_words
from .examples import Example, StudiedTurn

MIN_TIMES = USUAL_READ.times
MIN_EARLIER_TURNS = 2
MIN_WORD_SHARE = 0.15
MIN_PREDICTIONS = 2
MIN_PRECISION = 0.7
BAR = 0.8
"""What `--accept all` asks of a proposal's precision."""
COMPLETE_SHARE = 0.75
MAX_MAKERS = 100
MAX_CANDIDATES = 200
MAX_FAILED_SEEDS = 3

Wanted = Callable[[Example, Call], bool]
"""Whether a read is possible, allowed, and not planned already."""
Match = tuple[int, str]
"""A turn that a pattern fits, by its place, with the word that fills the slot."""


class RecipeProposal(Recipe):
    """A recipe with its evidence. Its id is a hash of what it does, so accepting one stores what was shown."""

    example: str
    platforms: list[str]
    turns: int
    """The latest that it fits."""
    read_turns: list[int]
    """For each read, how many of those turns made it."""
    support: int
    predicted: int
    confirmed: int
    """Of the reads that were predicted for a turn from the turns before it alone, those that the agent made."""
    precision: float
    clears_the_bar: bool

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.model_fields})


def proposal_id(kind: str, *content: object) -> str:
    return kind + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:7]


def find_habits(
    turns: Sequence[StudiedTurn],
    tilde: str,
    wanted: Wanted,
    on_progress: Callable[[float], object] = lambda share: None,
) -> list[RecipeProposal]:
    """Proposes recipes, best first, from turns that come oldest first. Each directory has its own habits."""
    by_folder: dict[str | None, list[StudiedTurn]] = defaultdict(list)
    for turn in turns:
        by_folder[turn.example.cwd].append(turn)
    done, found = 0, list[RecipeProposal]()
    for cwd, group in by_folder.items():
        grouping = _Grouping(group, cwd or tilde, tilde, wanted)
        templates = grouping.templates()
        for number, template in enumerate(templates):
            on_progress((done + len(group) * number / len(templates)) / len(turns))
            found += grouping.habits_of(template)
        done += len(group)
    best: dict[str, RecipeProposal] = {}
    for proposal in sorted(found, key=lambda proposal: (-proposal.support, proposal.id)):
        best.setdefault(proposal.id, proposal)
    return list(best.values())


class _Position(NamedTuple):
    """A turn as the learner's example. Its keys and steps are templates, of which one read may fit several."""

    turn: StudiedTurn
    word: str
    tilde: str
    following: dict[Call, Call]

    def made(self, template: Call) -> bool | None:
        if self.turn.made(template, self.word):
            return True
        return None if self.turn.example.had_already(filled(template, self.word, self.turn.day), self.tilde) else False

    def after(self, template: Call) -> "_Position":
        taken = self.following.get(template)
        return self._replace(following={other: read for other, read in self.following.items() if read != taken})


class _Grouping:
    def __init__(self, turns: Sequence[StudiedTurn], cwd: str, tilde: str, wanted: Wanted) -> None:
        self._turns, self._tilde, self._wanted = turns, tilde, wanted
        self._makers: dict[Call, list[int]] = defaultdict(list)
        self._saying: dict[str, list[int]] = defaultdict(list)
        self._explained: set[tuple[int, Call]] = set()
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

    def templates(self) -> list[Call]:
        """The templates that are common enough to try: the general before the particular, and then the commonest."""
        common = [template for template, makers in self._makers.items() if len(makers) >= MIN_EXAMPLES - 1]
        return sorted(common, key=lambda template: (-slots_in(template), -len(self._makers[template])))

    def habits_of(self, template: Call) -> Iterator[RecipeProposal]:
        """Finds each kind of request that leads to this read, by a word that its turns have and others lack."""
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
        """Whether the word really goes with these turns. Any few turns share some common word by chance."""
        saying = self._saying[word]
        return len(group) >= MIN_WORD_SHARE * (len(saying) - bisect_left(saying, group[0]))

    def _is_open(self, place: int, template: Call) -> bool:
        return (place, self._turns[place].templates[template].read) not in self._explained

    def _habit(self, seed: Call, group: list[int], makers: list[int], strict: bool) -> RecipeProposal | None:
        def pattern_before(end: int) -> RequestPattern:
            alike, rest = ([self._turns[p].wording_for(seed) for p in places if p < end] for places in (group, others))
            return pattern_of(alike, rest, strict)

        # Another request that shares this one read is another habit, not another wording of this one.
        known = {template for place in group for template in self._turns[place].templates}
        others = [p for p in makers if p not in group and self._turns[p].is_covered_by(known)][-WINDOW:]
        if SLOT in str(seed.arguments) and len({self._turns[place].filling_of(seed) for place in group}) < MIN_TIMES:
            return None  # "Ticket 7" five times and "ticket 8" once say nothing about any ticket.
        pattern = pattern_before(len(self._turns))
        candidates = self._candidates(pattern, seed, group, others)
        matches = self._matches(pattern, seed, candidates)[-WINDOW:]
        reads = self._usual_reads(matches, seed, MIN_TIMES) if len(matches) >= MIN_EXAMPLES else []
        if seed not in reads or not _needs_no_context([self._turns[place] for place, _ in matches]):
            return None
        wanted = [read for read in reads if self._is_wanted(read, matches)]
        outcomes = self._tested(seed, group, candidates, pattern_before, set(reads) - set(wanted)) if wanted else []
        if wanted and (len(outcomes) < MIN_PREDICTIONS or sum(outcomes) < MIN_PRECISION * len(outcomes)):
            return None
        for place, word in {*matches, *self._matches(pattern, seed, self._makers[seed])}:
            turn = self._turns[place]
            self._explained |= {(place, turn.templates[read].read) for read in reads if turn.made(read, word)}
        if not wanted:
            return None
        turns = ((self._turns[place], word) for place, word in matches)
        made = [(turn, {read for read in reads if turn.made(read, word)}) for turn, word in turns]
        whole = sum(turn.is_covered_by(own) for turn, own in made)
        latest, confirmed = made[-1][0].example, sum(outcomes)
        spelled = {
            s: word for each in pattern.examples[::-1] for s, word in zip(each.words, each.spellings, strict=True)
        }
        return RecipeProposal(
            id=proposal_id("r", sorted(pattern.keywords), latest.cwd, sorted(map(_as_json, wanted))),
            request=pattern.examples[-1].text,
            cwd=latest.cwd,
            reads=tuple(wanted),
            keywords=tuple(word for stem, word in spelled.items() if stem in pattern.keywords),
            examples=tuple(example.text for example in pattern.examples),
            similarity=pattern.threshold,
            is_whole_opening=whole >= COMPLETE_SHARE * len(made),
            example=latest.request,
            platforms=sorted({turn.example.platform for turn, _ in made}),
            turns=len(made),
            read_turns=[sum(read in own for _, own in made) for read in wanted],
            support=sum(not own.isdisjoint(wanted) for _, own in made),
            predicted=len(outcomes),
            confirmed=confirmed,
            precision=round(confirmed / len(outcomes), 3),
            clears_the_bar=confirmed >= BAR * len(outcomes),
        )

    def _candidates(self, pattern: RequestPattern, seed: Call, group: list[int], others: list[int]) -> list[int]:
        """The turns since the habit began that a pattern of it might fit, whatever the agent did in them."""
        if keywords := pattern.keywords - {SLOT}:
            # By the rarest alone: an earlier pattern may lack the others, and its mistakes must count.
            found = set(self._saying[min(sorted(keywords), key=lambda word: len(self._saying[word]))])
        elif SLOT in seed.path:
            words = (word for name in self._names(seed, group[-1]).values() for word in name_words(name))
            found = {place for word in words for place in self._saying.get(stem(word), ())}
        else:
            return []
        for example in pattern.examples:
            if not pattern.keywords.issubset(example.words) and (rest := set(example.words) - {SLOT}):
                found.update(self._saying[min(sorted(rest), key=lambda word: len(self._saying[word]))])
        return sorted({place for place in found if place >= group[0]} | {*group, *others})[-MAX_CANDIDATES:]

    def _names(self, template: Call, place: int) -> Mapping[str, str]:
        return self._names_for(with_dates(template.path, self._turns[place].day))

    def _matches(self, pattern: RequestPattern, seed: Call, places: Sequence[int]) -> list[Match]:
        is_a_path = SLOT in seed.path
        words = (pattern.word_for(self._turns[p].wording, self._names(seed, p) if is_a_path else None) for p in places)
        return [(place, word) for place, word in zip(places, words, strict=True) if word is not None]

    def _positions(self, matches: Sequence[Match]) -> Iterator[_Position]:
        for place, word in matches:
            turn = self._turns[place]
            unexplained = (t for t in turn.templates if turn.made(t, word) and self._is_open(place, t))
            yield _Position(turn, word, self._tilde, {t: turn.templates[t].read for t in unexplained})

    def _usual_reads(self, matches: Sequence[Match], seed: Call, min_times: int) -> list[Call]:
        def most_general(usual: dict[Call, Makers[_Position]], *_: object) -> Call | None:
            return min(usual, key=lambda t: (t != seed, -slots_in(t), -len(usual[t])), default=None)

        rule = USUAL_READ._replace(times=min_times)
        return learn([*self._positions(matches)], lambda read: rule, most_general, MAX_READS)

    def _is_wanted(self, template: Call, matches: Sequence[Match]) -> bool:
        makers = [self._turns[place] for place, word in matches if self._turns[place].made(template, word)]
        return any(self._wanted(turn.example, turn.templates[template].read) for turn in makers[-MIN_TIMES:])

    def _tested(
        self,
        seed: Call,
        group: list[int],
        candidates: list[int],
        pattern_before: Callable[[int], RequestPattern],
        unwanted: set[Call],
    ) -> list[bool]:
        """Learns the habit again as the turns come in, and predicts the later ones by it."""
        later = [place + 1 for place in group[MIN_EARLIER_TURNS - 1 :]]
        outcomes: list[bool | None] = []
        for start, end in pairwise([*later[:MIN_EXAMPLES], *later[MIN_EXAMPLES::MIN_TIMES], len(self._turns)]):
            matches = self._matches(pattern_before(start), seed, [place for place in candidates if place < end])
            before, after = [m for m in matches if m[0] < start][-WINDOW:], [m for m in matches if m[0] >= start]
            for template in self._usual_reads(before, seed, MIN_EARLIER_TURNS):
                outcomes += [position.made(template) for position in self._positions(after) if template not in unwanted]
        return [made for made in outcomes if made is not None]


def _as_json(read: Call) -> str:
    return json.dumps({"capability": read.tool, "arguments": read.arguments}, separators=(",", ":"), ensure_ascii=False)


def _needs_no_context(turns: Sequence[StudiedTurn]) -> bool:
    """Whether the requests stand by themselves. A "go on", five times in one conversation, does not."""
    occasions = {(turn.example.session, turn.day) for turn in turns}
    return len(occasions) >= MIN_TIMES or any(turn.example.is_first for turn in turns)
