"""Finds the requests that recur and are followed by the same reads, and tests each finding on later turns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...planner.prefetch.recipes import ANY_NUMBER, MAX_READS, Read, is_number
from .examples import Example, Key, had_already, key_of, leading_reads

MIN_EXAMPLES = 5
# Habits change, so only the latest turns count, and a read must have been made lately.
WINDOW = 20
LATELY = 3
MIN_SHARE = 0.6
MIN_TIMES = 3
MIN_PRECISION = 0.7
# The first turn to be predicted has this many before it.
MIN_EARLIER_TURNS = 2
DAY_S = 86_400

Wanted = Callable[[Example, Read], bool]
"""Whether a read is worth a recipe, given the request's latest turn."""


@dataclass(frozen=True)
class Habit:
    request: str
    examples: Sequence[Example]
    reads: Sequence[tuple[Read, int]]
    """Each with the number of turns that made it."""
    support: int
    """The turns that made any of them."""
    predicted: int
    confirmed: int
    """Of the reads that were predicted for a turn from the turns before it alone, those that the agent made."""


def find_habits(examples: Iterable[Example], tilde: str, wanted: Wanted) -> Iterator[Habit]:
    for alike in _recurring(examples, lambda example: _without_numbers(example.wording)):
        for group in _recurring(_with_likely_folder(alike), lambda example: example.cwd):
            # One habit for any number, if the record bears that out. Otherwise one for each wording.
            if len({example.wording for example in group}) > 1 and (habit := _habit(group, tilde, wanted)):
                yield habit
            else:
                exact = _recurring(group, lambda example: example.wording)
                yield from filter(None, (_habit(same, tilde, wanted) for same in exact))


def _recurring(examples: Iterable[Example], key: Callable[[Example], Hashable]) -> list[list[Example]]:
    groups: dict[Hashable, list[Example]] = defaultdict(list)
    for example in examples:
        groups[key(example)].append(example)
    return [group for group in groups.values() if len(group) >= MIN_EXAMPLES]


def _without_numbers(wording: str) -> str:
    return " ".join(ANY_NUMBER if is_number(word) else word for word in wording.split(" "))


def _with_likely_folder(examples: Sequence[Example]) -> Sequence[Example]:
    """Hermes's history names no directory for messaging and cron, but a receipt of the same request does."""
    folders = {example.cwd for example in examples if example.cwd}
    return [replace(example, cwd=min(folders)) for example in examples] if len(folders) == 1 else examples


def _habit(group: Sequence[Example], tilde: str, wanted: Wanted) -> Habit | None:
    examples = group[-WINDOW:]
    if not _needs_no_context(examples):
        return None
    turns = [_Turn(example, tilde) for example in examples]
    varied = len({example.wording for example in examples}) > 1

    def is_proven(read: Read) -> bool:
        makers = [turn.example.wording for turn in turns if turn.made(read)]
        # "Ticket 7" five times and "ticket 8" once say nothing about any ticket.
        return len(set(makers) if varied else makers) >= MIN_TIMES

    def learned_from(earlier: Sequence[_Turn]) -> list[Read]:
        return [read for read in _usual_reads(earlier) if wanted(examples[-1], read)][:MAX_READS]

    reads = list(filter(is_proven, learned_from(turns)))
    if not reads:
        return None
    predictions = [
        turn.made(read)
        for index, turn in enumerate(turns[MIN_EARLIER_TURNS:], MIN_EARLIER_TURNS)
        for read in learned_from(turns[:index])
        if turn.tells_about(read)
    ]
    if not predictions or sum(predictions) < MIN_PRECISION * len(predictions):
        return None
    columns = zip(*(example.wording.split(" ") for example in examples), strict=True)
    return Habit(
        request=" ".join(column[0] if len(set(column)) == 1 else ANY_NUMBER for column in columns),
        examples=examples,
        reads=[(read, sum(turn.made(read) for turn in turns)) for read in reads],
        support=sum(any(map(turn.made, reads)) for turn in turns),
        predicted=len(predictions),
        confirmed=sum(predictions),
    )


def _needs_no_context(examples: Sequence[Example]) -> bool:
    """A "go on", five times in one afternoon's conversation, takes its meaning from that conversation."""
    occasions = {(example.session, example.time // DAY_S) for example in examples}
    return len(occasions) >= MIN_TIMES or any(example.opens_conversation for example in examples)


class _Turn:
    def __init__(self, example: Example, tilde: str) -> None:
        self.example, self._tilde = example, tilde
        self.reads = leading_reads(example, tilde)

    def made(self, read: Read) -> bool:
        return key_of(read) in self.reads

    def tells_about(self, read: Read) -> bool:
        return self.made(read) or not had_already(self.example, read, self._tilde)


def _usual_reads(turns: Sequence[_Turn]) -> list[Read]:
    """The commonest first, each as it was last made."""
    latest: dict[Key, Read] = {key: read for turn in turns for key, read in turn.reads.items()}
    usual = []
    for key, times in Counter(key for turn in turns for key in turn.reads).most_common():
        if times >= MIN_EARLIER_TURNS:
            record = [turn.made(latest[key]) for turn in turns if turn.tells_about(latest[key])]
            if times >= MIN_SHARE * len(record) and any(record[-LATELY:]):
                usual.append(latest[key])
    return usual
