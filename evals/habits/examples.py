"""The turns that habits are learned from: those of the receipts and of Hermes's history, each counted once."""

import os
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from ...execution.evidence.situation import anchor, day_of
from ...execution.history.turns import NOT_A_PERSON, PastTurn
from ...execution.host import Host
from ...execution.plugins.recipes import checked, own_words, wording_parser
from ...execution.receipts.receipt import RecordedCall, RecordedTurn
from ...execution.scoring.calls import MAX_VALUE_CHARS, as_reads, may_write
from ...planner.calls import Arguments, Call
from ...planner.capabilities.tool_names import BOOKKEEPING
from ...planner.date_slots import dated
from ...planner.prefetch.slots import key_of, with_word_slots
from ...planner.prefetch.wording import Wording
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import MASK, redact
from ..replay.planning import recorded_calls

MAX_TURNS = 20_000
MAX_HELD = 50
MAX_LEADING_CALLS = 12
# What these give stays true, so the agent does not ask for it twice in a conversation.
_KEPT = ("read_file", "skill_view")
_real_path = lru_cache(maxsize=256)(os.path.realpath)

Subject = tuple[str, str]
"""A capability, and the path or the name that it read, as the agent spelled it."""


class _Hashable(dict[str, Any]):
    """Arguments that never change, so that their calls can be counted."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclass(frozen=True, slots=True)
class Example:
    request: str
    """The start of the user's own words, redacted."""
    session: str
    platform: str
    cwd: str | None
    time: float
    leading: tuple[Call, ...]
    """The agent's calls before anything that might have changed a file."""
    loaded: tuple[Subject, ...]
    """Every file and skill that the agent read."""
    given: Sequence[Subject]
    """What the layer handed over."""
    is_first: bool = False
    """Of its conversation."""
    held: tuple[Subject, ...] = ()
    """The files and skills that the conversation had from earlier turns."""

    def reads(self, tilde: str, first_round_only: bool = False) -> list[Call]:
        """The leading calls that the layer could make too."""
        calls = (call for call in self.leading if call.round == 1 or not first_round_only)
        return list(dict.fromkeys(filter(None, (_as_read(call, self.cwd, tilde) for call in calls))))

    def had_already(self, read: Call, tilde: str) -> bool:
        """Whether the turn already had this read's result, so that not making the read says nothing against it."""
        subjects = (subject for capability, subject in (*self.given, *self.held) if capability == read.tool)
        if "path" in read.arguments:
            return any(_spelled(subject, self.cwd, tilde) == read.path for subject in subjects)
        return _subject(read.arguments) in subjects


class Instance(NamedTuple):
    """How a read fits a template."""

    read: Call
    start: int = 0
    end: int = 0
    """The words of the request that fill its slot."""


class StudiedTurn:
    """An example as the learner sees it: its telling words, and each template that one of its leading reads fits."""

    def __init__(self, example: Example, host: Host) -> None:
        self.example, self.wording, self.day = example, wording_parser()(example.request), day_then(example.time, host)
        self.templates: dict[Call, Instance] = {}
        for read in example.reads(host.tilde):
            arguments = _Hashable(dated(read.arguments, self.day))
            self.templates.setdefault(read, Instance(read))
            self.templates.setdefault(Call(read.tool, arguments), Instance(read))
            for name in arguments.keys() & {"path", "pattern", "query", "name"}:
                for value, start, end in with_word_slots(str(arguments[name]), self.wording):
                    template = Call(read.tool, _Hashable(arguments | {name: value}))
                    self.templates.setdefault(template, Instance(read, start, end))

    def wording_for(self, template: Call) -> Wording:
        _, start, end = self.templates[template]
        return self.wording.with_slot(start, end) if end else self.wording

    def filling_of(self, template: Call) -> str:
        _, start, end = self.templates[template]
        return key_of(self.wording.spellings[start:end])

    def is_covered_by(self, templates: Container[Call]) -> bool:
        """Whether each of its reads fits one of them."""
        covered = {instance.read for template, instance in self.templates.items() if template in templates}
        return all(instance.read in covered for instance in self.templates.values())

    def made(self, template: Call, word: str) -> bool:
        return template in self.templates and self.filling_of(template) in ("", key_of(word))


def day_then(time: float, host: Host) -> date:
    # A damaged row may give any time, and a date has its limits.
    return day_of(host.timezone, time if 0 < time < 2**33 else 0)


def gather(receipts: Iterable[RecordedTurn], history: Iterable[PastTurn]) -> list[Example]:
    """Merges both sources, oldest first. `receipts` come newest first, and of each the newest `MAX_TURNS` count."""
    recorded = list(islice(filter(None, map(_from_receipt, receipts)), MAX_TURNS))[::-1]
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


def _subject(arguments: Arguments) -> str:
    return str(arguments.get("path") or arguments.get("name") or ".")


@lru_cache(maxsize=8_192)
def _shared(call: Call) -> Call:
    """One copy for all the turns that made it."""
    return call


@lru_cache(maxsize=8_192)
def _as_read(call: Call, cwd: str | None, tilde: str) -> Call | None:
    """The call as a recipe would hold it, if one may. All pages of a file are one read."""
    arguments = {name: value for name, value in call.arguments.items() if name not in ("limit", "offset")}
    texts = [value for value in arguments.values() if isinstance(value, str)]
    if any(len(text) >= MAX_VALUE_CHARS or not text.isprintable() or MASK in redact(text) for text in texts):
        return None
    if call.tool == "search_files":
        # Hermes's tool searches contents unless told otherwise.
        arguments = {"target": "content", "path": "."} | arguments
    if "path" in arguments:
        arguments["path"] = _spelled(str(arguments["path"]), cwd, tilde)
    with suppress(ValueError):
        return checked(Call(call.tool, _Hashable(sorted(arguments.items()))))
    return None


@lru_cache(maxsize=8_192)
def _spelled(path: str, cwd: str | None, tilde: str) -> str:
    absolute = os.path.normpath(anchor(path, cwd or "", tilde))
    return shown(absolute, cwd) if cwd else absolute


def _in_context(examples: Iterable[Example]) -> Iterator[Example]:
    held: dict[str, tuple[Subject, ...]] = {}
    for example in examples:
        before = held.get(example.session, ())
        yield replace(example, is_first=example.session not in held, held=before)
        kept = [*example.loaded, *(given for given in example.given if given[0] in _KEPT)]
        if example.session:
            held[example.session] = tuple(dict.fromkeys([*kept, *before]))[:MAX_HELD] if kept else before


def _example(
    request: str, turn: RecordedTurn | PastTurn, time: float, calls: Iterable[RecordedCall], given: list[Subject]
) -> Example:
    reads = [read for call in calls for read in as_reads(call)]
    loaded = tuple(islice(((call.tool, _subject(call.arguments)) for call in reads if call.tool in _KEPT), MAX_HELD))
    harmless = takewhile(lambda call: not may_write(call) or call.tool in BOOKKEEPING, reads)
    done = islice((call for call in harmless if call.status == "ok"), MAX_LEADING_CALLS)
    leading = tuple(_shared(Call(call.tool, _Hashable(call.arguments), round=call.round)) for call in done)
    cwd = turn.cwd and _real_path(turn.cwd)
    return Example(own_words(request), turn.session or "", turn.platform, cwd, time, leading, loaded, given)


def _from_receipt(turn: RecordedTurn) -> Example | None:
    if turn.outcome != "completed" or turn.platform in (*NOT_A_PERSON, "cron") or turn.detail_removed:
        return None
    tasks = turn.plan.tasks if turn.plan and turn.decision == "brief" else ()
    briefed = [task for task in tasks if task.verdict == "brief" and task.lifecycle[-1] == "done"]
    given = [(task.capability, _subject(task.arguments | task.bound)) for task in briefed]
    return _example(turn.asked, turn, datetime.fromisoformat(turn.time).timestamp(), turn.calls or (), given)


def _from_history(turn: PastTurn) -> Example:
    given = [(item.capability, _subject(item.arguments)) for item in turn.briefed]
    return _example(turn.request, turn, turn.time or 0, recorded_calls(turn), given)
