"""Past turns from the receipts and from Hermes's history, each counted once, with the reads that led it."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from ...execution.evidence.situation import anchor
from ...execution.plugins.recipes import checked, own_words
from ...execution.receipts.receipt import RecordedTurn
from ...execution.scoring.calls import MAX_VALUE_CHARS, AgentCall
from ...planner.capabilities.tool_names import BOOKKEEPING
from ...planner.prefetch.recipes import Read
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import MASK, redact
from ..replay.history import NOT_A_PERSON, PastTurn

MAX_TURNS = 20_000
MAX_HELD = 50
MAX_LEADING_CALLS = 12
# What these give stays true, so the agent does not ask for it twice in a conversation.
_KEPT = ("read_file", "skill_view")
_real_path = lru_cache(maxsize=256)(os.path.realpath)


class ReadKey(NamedTuple):
    """A read in a form that is small and can be counted."""

    capability: str
    arguments: tuple[tuple[str, str | int], ...]

    @property
    def path(self) -> str:
        return str(dict(self.arguments).get("path", "."))

    def as_read(self) -> Read:
        return Read(capability=self.capability, arguments=dict(self.arguments))


@dataclass(frozen=True, slots=True)
class Example:
    request: str
    """The start of the user's own words, redacted."""
    session: str
    platform: str
    cwd: str | None
    time: float
    leading: tuple[tuple[ReadKey, int], ...]
    """The agent's calls before anything that might have changed a file, each with its round."""
    opened: tuple[tuple[str, str], ...]
    """The capability and subject of every read of a file or a skill, as the agent spelled it."""
    given: Sequence[tuple[str, str]]
    """Likewise, each result that the layer handed over."""
    opens_conversation: bool = False
    held: tuple[tuple[str, str], ...] = ()
    """Likewise, the files and skills that the conversation had from earlier turns."""


def gather(receipts: Iterable[RecordedTurn], history: Iterable[PastTurn]) -> list[Example]:
    """Oldest first. `receipts` come newest first; of each source, the newest `MAX_TURNS` count."""
    # What a scheduled job always does becomes a routine, and no habit.
    typed = (turn for turn in receipts if turn.platform != "cron")
    recorded = list(islice(filter(None, map(_from_receipt, typed)), MAX_TURNS))[::-1]
    stored = deque((_from_history(turn) for turn in history if turn.platform != "cron"), maxlen=MAX_TURNS)
    # Hermes's history names no directory for messaging, but the receipts of that session or platform may.
    by_session = {example.session: example.cwd for example in recorded}
    by_platform: dict[str, str | None] = {}
    for example in recorded:
        is_the_only_one = by_platform.get(example.platform, example.cwd) == example.cwd
        by_platform[example.platform] = example.cwd if is_the_only_one else None
    # The two sources share no turn id. For each request of a session, the one that saw more of it speaks.
    chosen: dict[tuple[str, str], list[Example]] = {}
    for source in (recorded, stored):
        groups: dict[tuple[str, str], list[Example]] = defaultdict(list)
        for example in _in_context(source):
            groups[example.session, example.request].append(example)
        chosen |= {key: group for key, group in groups.items() if len(group) > len(chosen.get(key, ()))}
    examples = (example for group in chosen.values() for example in group if example.request)
    placed = (replace(e, cwd=e.cwd or by_session.get(e.session) or by_platform.get(e.platform)) for e in examples)
    return sorted(placed, key=lambda example: example.time)


def leading_reads(example: Example, tilde: str, first_round_only: bool = False) -> list[ReadKey]:
    """Those that the layer could make too."""
    calls = (call for call, round in example.leading if round == 1 or not first_round_only)
    return list(dict.fromkeys(filter(None, (_as_read(call, example.cwd, tilde) for call in calls))))


def had_already(example: Example, read: Read, tilde: str) -> bool:
    """Then the agent had no cause to make the read, and leaving it out says nothing against it."""
    subjects = (subject for capability, subject in (*example.given, *example.held) if capability == read.capability)
    if "path" in read.arguments:
        return any(_spelled(subject, example.cwd, tilde) == read.path for subject in subjects)
    return _subject(read.arguments) in subjects


def _subject(arguments: Mapping[str, object]) -> str:
    return str(arguments.get("path") or arguments.get("name") or ".")


def _leading(calls: Iterable[AgentCall]) -> tuple[tuple[ReadKey, int], ...]:
    reading = takewhile(lambda call: not call.may_write or call.tool in BOOKKEEPING, calls)
    done = islice((call for call in reading if call.status == "ok"), MAX_LEADING_CALLS)
    return tuple((_shared(ReadKey(call.tool, tuple(sorted(call.arguments.items())))), call.round) for call in done)


@lru_cache(maxsize=8_192)
def _shared(call: ReadKey) -> ReadKey:
    """One copy for all the turns that made it."""
    return call


@lru_cache(maxsize=8_192)
def _as_read(call: ReadKey, cwd: str | None, tilde: str) -> ReadKey | None:
    """All pages of a file are one read."""
    arguments = {name: value for name, value in call.arguments if name not in ("limit", "offset")}
    texts = [value for value in arguments.values() if isinstance(value, str)]
    if any(len(text) >= MAX_VALUE_CHARS or not text.isprintable() or MASK in redact(text) for text in texts):
        return None
    if call.capability == "search_files":
        # Hermes's tool searches contents unless told otherwise.
        arguments = {"target": "content", "path": "."} | arguments
    if "path" in arguments:
        arguments["path"] = _spelled(str(arguments["path"]), cwd, tilde)
    with suppress(ValueError):  # Not a read that a recipe may hold, or the agent's arguments were wrong.
        checked(Read(capability=call.capability, arguments=arguments))
        return ReadKey(call.capability, tuple(sorted(arguments.items())))
    return None


@lru_cache(maxsize=8_192)
def _spelled(path: str, cwd: str | None, tilde: str) -> str:
    absolute = os.path.normpath(anchor(path, cwd or "", tilde))
    return shown(absolute, cwd) if cwd else absolute


def _in_context(examples: Iterable[Example]) -> Iterator[Example]:
    held: dict[str, tuple[tuple[str, str], ...]] = {}
    for example in examples:
        before = held.get(example.session, ())
        yield replace(example, opens_conversation=example.session not in held, held=before)
        kept = [*example.opened, *(given for given in example.given if given[0] in _KEPT)]
        if example.session:
            held[example.session] = tuple(dict.fromkeys([*kept, *before]))[:MAX_HELD] if kept else before


def _example(
    request: str, turn: RecordedTurn | PastTurn, time: float, calls: Iterable[AgentCall], given: list[tuple[str, str]]
) -> Example:
    reads = [read for call in calls for read in call.as_reads()]
    opened = tuple(islice(((call.tool, _subject(call.arguments)) for call in reads if call.tool in _KEPT), MAX_HELD))
    cwd = turn.cwd and _real_path(turn.cwd)
    return Example(own_words(request), turn.session or "", turn.platform, cwd, time, _leading(reads), opened, given)


def _from_receipt(turn: RecordedTurn) -> Example | None:
    if turn.outcome != "completed" or turn.platform in NOT_A_PERSON or turn.detail_removed:
        return None
    tasks = turn.plan.tasks if turn.plan and turn.decision == "brief" else ()
    briefed = [task for task in tasks if task.verdict == "brief" and task.lifecycle[-1] == "done"]
    given = [(task.capability, _subject(task.arguments | task.bound)) for task in briefed]
    calls = (AgentCall(**vars(call)) for call in turn.calls or ())
    return _example(turn.asked, turn, datetime.fromisoformat(turn.time).timestamp(), calls, given)


def _from_history(turn: PastTurn) -> Example:
    given = [(item.capability, _subject(item.arguments)) for item in turn.briefed]
    return _example(turn.request, turn, turn.time or 0, turn.calls, given)
