"""What each session cost on each day, and what filled its calls.

Calls, tokens and money are Hermes's own records. It keeps one total for a session, and a chat may last for months, so
each total is spread over the session's calls by their weight. The weight of a call is its input at four characters a
token, with a cached prefix at a tenth and the cache cold after five minutes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...execution.history.export import open_history
from ...execution.history.rows import MessageSize, Usage
from ...execution.routines.jobs import Jobs
from ...execution.routines.store import RoutineStore

DAY_S, WEEK_S = 86_400, 604_800
CHARS_PER_TOKEN = 4
CACHED_SHARE = 0.1
CACHE_LIFE_S = 300
SCHEMA_TOKENS = 9_500
"""Of Hermes's default tools. It stores no schemas, so this stands in where it recorded no tokens."""
# Hermes's setting for pruning old results, at the values that its own comments suggest.
PRUNE_FROM_TOKENS, _PRUNED_CHARS = 48_000, 8_000
_STEP_S = 3_600


class Makeup(NamedTuple):
    """What filled some calls, in weighted tokens."""

    schemas: float = 0
    skills_index: float = 0
    old_results: float = 0
    """Tools' results from earlier turns."""
    new_results: float = 0
    the_rest: float = 0
    """The system prompt and the conversation."""


class Entry(NamedTuple):
    """The part of one session that fell in one hour."""

    session: str
    source: str
    job: str | None
    time: float
    calls: float
    tokens: float
    usd: float | None
    makeup: Makeup
    prefix_weight: float = 0
    """How many times a token at the start of each call was paid for."""
    prunable: float = 0
    """The weight of large old results in long conversations."""

    @property
    def weight(self) -> float:
        return sum(self.makeup)


@dataclass(slots=True)
class _Hour:
    time: float
    calls: int = 0
    prefix: float = 0
    old: float = 0
    new: float = 0
    talk: float = 0
    prunable: float = 0


@dataclass(slots=True)
class _Conversation:
    """Follows what a session's calls held, in characters."""

    last_call: float
    old: float = 0
    new: float = 0
    talk: float = 0
    large_old: float = 0
    large_new: float = 0
    unsent_results: float = 0
    unsent_talk: float = 0
    sent: float = 0
    """By all of its calls together, unweighted."""
    hours: list[_Hour] = field(default_factory=list)

    def add(self, message: MessageSize) -> None:
        if message.is_summary:
            self.old = self.new = self.talk = self.large_old = self.large_new = 0
        if message.role == "assistant" and not message.is_step:
            self._call(message.time or self.last_call)
        elif message.role == "user":
            self.old, self.new = self.old + self.new, 0
            self.large_old, self.large_new = self.large_old + self.large_new, 0
        if message.role == "tool":
            self.unsent_results += message.chars
            self.large_new += message.chars * (message.chars > _PRUNED_CHARS)
        else:
            self.unsent_talk += message.chars

    def _call(self, time: float) -> None:
        price = CACHED_SHARE if time - self.last_call < CACHE_LIFE_S else 1
        if not self.hours or time - self.hours[-1].time >= _STEP_S:
            self.hours.append(_Hour(time))
        hour = self.hours[-1]
        hour.calls, hour.prefix, hour.old = hour.calls + 1, hour.prefix + price, hour.old + price * self.old
        hour.new += price * self.new + self.unsent_results
        hour.talk += price * self.talk + self.unsent_talk
        self.new, self.talk = self.new + self.unsent_results, self.talk + self.unsent_talk
        self.last_call, self.unsent_results, self.unsent_talk = time, 0, 0
        self.sent += (held := self.old + self.new + self.talk)
        hour.prunable += price * self.large_old * (held / CHARS_PER_TOKEN + SCHEMA_TOKENS > PRUNE_FROM_TOKENS)


def read_ledger(home: Path, file: Path | None = None) -> list[Entry]:
    """The entries of every session, oldest first, even of a run that called no model. `file` replaces state.db."""
    history, jobs, handlings = open_history(home, file), Jobs(home), RoutineStore(home).handlings()
    sessions = sorted(history.usage(), key=lambda usage: usage.started_at or 0)
    job_of = {usage.id: jobs.of_session(usage.id) for usage in sessions}
    conversations: dict[str, _Conversation] = {}
    last_start: dict[str | None, float] = {}
    for usage in (usage for usage in sessions if handlings.get(usage.id) != "answered"):
        # Runs of one job begin alike, so a frequent one finds the cache warm.
        job = job_of[usage.id]
        conversations[usage.id] = _Conversation(last_start.get(job, 0) if job else 0)
        last_start[job] = usage.started_at or 0
    for message in history.message_sizes():
        if conversation := conversations.get(message.session):
            conversation.add(message)
    entries = [entry for usage in sessions for entry in _entries(usage, job_of[usage.id], conversations.get(usage.id))]
    entries += [_whole(usage, None) for usage in history.auxiliary_usage()]
    return sorted(entries, key=lambda entry: entry.time)


def by_job(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    jobs = defaultdict(list)
    for entry in (entry for entry in entries if entry.job):
        jobs[str(entry.job)].append(entry)
    return jobs


def usd_of(entries: Iterable[Entry]) -> float | None:
    """Their total cost, or None if Hermes priced none of them."""
    priced = [entry.usd for entry in entries if entry.usd is not None]
    return round(sum(priced), 6) if priced else None


def schemas_and_system(usage: Usage, system: float, conversation: float) -> tuple[float, float]:
    """The tokens of the tools' schemas and of the system prompt in an average call, from those that are known."""
    schemas = float(SCHEMA_TOKENS)
    if usage.sent_tokens and usage.api_call_count:
        schemas = max(usage.sent_tokens / usage.api_call_count - system - conversation, 0)
    # A system prompt that was not stored was sent all the same.
    return (schemas, system) if system else (min(schemas, SCHEMA_TOKENS), max(schemas - SCHEMA_TOKENS, 0))


def _entries(usage: Usage, job: str | None, conversation: _Conversation | None) -> Iterator[Entry]:
    if not (conversation and conversation.hours):
        yield _whole(usage, job)
        return
    counted, system = sum(hour.calls for hour in conversation.hours), usage.prompt_chars / CHARS_PER_TOKEN
    index = usage.index_chars / CHARS_PER_TOKEN
    schemas, system = schemas_and_system(usage, system, conversation.sent / CHARS_PER_TOKEN / counted)
    makeups = [
        Makeup(
            hour.prefix * schemas,
            hour.prefix * index,
            hour.old / CHARS_PER_TOKEN,
            hour.new / CHARS_PER_TOKEN,
            hour.prefix * (system - index) + hour.talk / CHARS_PER_TOKEN,
        )
        for hour in conversation.hours
    ]
    total = sum(map(sum, makeups))
    for place, (hour, makeup) in enumerate(zip(conversation.hours, makeups, strict=True)):
        share = sum(makeup) / total if total else 1 / len(makeups)
        yield Entry(
            usage.id,
            usage.source or "unknown",
            job,
            hour.time if place else usage.started_at or hour.time,
            (usage.api_call_count or counted) * hour.calls / counted,
            usage.tokens * share,
            usage.usd and usage.usd * share,
            makeup,
            hour.prefix,
            hour.prunable / CHARS_PER_TOKEN,
        )


def _whole(usage: Usage, job: str | None) -> Entry:
    """The one entry of a session that has no message of the model's on record."""
    makeup = Makeup(the_rest=usage.sent_tokens - (1 - CACHED_SHARE) * (usage.cache_read_tokens or 0))
    calls, source = usage.api_call_count or 0, usage.source or "unknown"
    return Entry(usage.id, source, job, usage.started_at or 0, calls, usage.tokens, usage.usd, makeup)
