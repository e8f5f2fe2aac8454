"""What was asked, and what is known before planning. File contents are not evidence; reading them is a task."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Literal, Self

from .records import Record

MAX_REQUEST_CHARS = 100_000

# The kinds of fact that come from the embedding model. The planner itself never runs it.
OWN_LIFE = "about_own_life"
"""Its text is the request's own words, as they were embedded. It is there whenever the model answered."""
CLOSEST_NOTE = "closest_note"
"""It names no note."""
CLOSE_SKILL, CLOSE_EXAMPLE = "close_skill", "close_example"
"""Their text is a skill's name, and one of a habit's examples."""


class Request(Record):
    text: str
    """The user's own words: no attachment, quoted message or expanded skill."""
    cwd: str
    """The session's directory, absolute."""
    home: str
    """What `~` means to the agent's tools."""
    session: str = ""
    """Empty for a request that belongs to no conversation."""


class Entry(Record):
    """A file or folder that exists now."""

    path: str
    """Relative to the session's directory when inside it, otherwise absolute."""
    kind: Literal["file", "folder", "other"]
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    """Unlike the time of modification, no program can put this back."""
    source: str = "workspace"


class Held(Record):
    """A file whose text the conversation already holds."""

    path: str
    how: Literal["read", "briefed", "written"]
    whole: bool = True
    stale: bool = False
    """The file has changed since."""
    turns_ago: int = 1
    """It stops counting at ten."""
    source: str = "conversation"


class Change(Record):
    """A file that appeared or changed since the conversation's last turn, other than by the agent's file tools."""

    path: str
    kind: Literal["new", "modified"]
    source: str = "last turn"


class Fact(Record):
    kind: str
    """Built in: `skill`, `memory`, `tool`, and `earlier_request` (the user's own words, oldest first)."""
    text: str
    source: str
    detail: str = ""
    """Of a skill, its description; of a job, its id."""


class Evidence(Record):
    entries: tuple[Entry, ...] = ()
    """The shallowest few hundred of the workspace, plus any that the request or the conversation names."""
    complete: bool = False
    """Whether `entries` is the whole workspace, leaving aside what is ignored or private."""
    held: tuple[Held, ...] = ()
    """Oldest first, one for each path."""
    changes: tuple[Change, ...] = ()
    facts: tuple[Fact, ...] = ()
    earlier_turns: int = 0
    today: date | None = None
    """In the zone that the agent is told the date in."""

    def with_facts(self, facts: Iterable[Fact]) -> Self:
        return self.model_copy(update={"facts": (*self.facts, *facts)})

    def texts(self, kind: str) -> tuple[str, ...]:
        return tuple(fact.text for fact in self.facts if fact.kind == kind)


def scored(kind: str, text: str, score: float) -> Fact:
    """A fact from the embedding model."""
    return Fact(kind=kind, text=text, source="embeddings", detail=f"{score:.3f}")


def scores(evidence: Evidence, kind: str) -> Mapping[str, float]:
    return {fact.text: float(fact.detail) for fact in evidence.facts if fact.kind == kind}
