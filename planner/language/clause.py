"""One clause of a request, with the terms and names found in it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ..evidence import Entry
from .file_format import Tag
from .lexicon import VERBS, Cue
from .quoting import Span, blank

_WORD = re.compile(r"[^\W_]+(?:['’.-][^\W_]+)*")
_GAP = re.compile(r"[\s\"'`“”‘’«»「」(*@]*")
_MAX_GAP = 4
_LIST_GAP = re.compile(r"[\s\"'`“”‘’«»「」()*,、+&]*")

Mood = Literal["asked", "forbidden", "how"]
Lines = tuple[int, int | None]

_ROLES: tuple[Tag, ...] = ("except", "into", "inside", "source", "object")
# Each matters to one rule. To the others it is a word like any other.
_ALSO_PLAIN_WORDS: frozenset[Tag] = frozenset({"one", "informed"})
_PART_OF_A_NAME: tuple[Tag, ...] = ("the", "that", "every", "file", "files", "folder", "document", "named", "kind")


@dataclass(frozen=True)
class Name:
    """Something that the request refers to."""

    span: Span
    kind: Literal["path", "glob", "identifier", "quotation", "url", "email", "command", "link", "title", "day", "notes"]
    text: str
    entries: tuple[Entry, ...] = ()
    """What a path may mean. Empty where the evidence has no such thing."""
    lines: Lines | None = None
    described: bool = False
    """The request speaks of the file without spelling its name."""

    @property
    def entry(self) -> Entry | None:
        return self.entries[0] if len(self.entries) == 1 else None


class Word(NamedTuple):
    start: int
    end: int
    text: str

    @property
    def span(self) -> Span:
        return self.start, self.end


@dataclass
class Clause:
    """A part of a sentence with at most one order in it. Positions count from the start of the request."""

    request: str
    span: Span
    cues: list[Cue]
    names: list[Name]
    verb: Cue | None = None
    mood: Mood = "asked"
    follows: bool = False
    """It comes after the clause before it, by a word such as "then"."""
    unknown_order: int | None = None
    """Where in the clause an order starts whose verb is in no list."""
    tags: set[Tag] = field(init=False)

    def __post_init__(self) -> None:
        self.tags = {tag for cue in self.cues for tag in cue.tags} - VERBS
        if self.text.endswith(("?", "？")) and not self.verb:
            self.tags.add("question")

    @cached_property
    def text(self) -> str:
        return self.spelled(self.span).strip(" \n,;:")

    def spelled(self, span: Span) -> str:
        return self.request[span[0] : span[1]]

    def orders(self, *verbs: Tag) -> bool:
        return self.mood == "asked" and self.verb is not None and not self.verb.tags.isdisjoint(verbs)

    def has(self, *tags: Tag) -> bool:
        return not self.tags.isdisjoint(tags)

    def having(self, *tags: Tag) -> list[Cue]:
        return [cue for cue in self.cues if cue.means(*tags)] if self.has(*tags) else []

    def named(self, *kinds: str) -> list[Name]:
        return [name for name in self.names if name.kind in kinds]

    def is_in_a_name(self, position: int) -> bool:
        return any(name.span[0] <= position < name.span[1] for name in self.names)

    @property
    def asks(self) -> bool:
        """Whether it wants to know something, and changes nothing."""
        return self.orders("read", "show", "find", "judge") or self.is_question

    @property
    def is_question(self) -> bool:
        return not self.verb and self.has("question")

    @property
    def gives_no_order(self) -> bool:
        """Whether it is a statement, a question or a bare name, which neither forbids nor asks how."""
        return not self.verb and self.mood == "asked"

    @property
    def is_bare(self) -> bool:
        """Whether it has nothing but what is wanted, as in "*.log over 10 MB" and "yesterday's note"."""
        return self.gives_no_order and len(self.other_words) <= 1

    @cached_property
    def other_words(self) -> list[Word]:
        """The words that are neither vocabulary nor names."""
        offset = self.span[0]
        terms = [cue for cue in self.cues if not cue.tags <= _ALSO_PLAIN_WORDS]
        rest = self.blanked([*(cue.span for cue in terms), *(name.span for name in self.names)])
        # What is left of a word whose stem is a term is only its ending.
        endings = {cue.end - offset for cue in self.cues if cue.trails}
        words = (word for word in _WORD.finditer(rest) if word.start() not in endings)
        return [Word(word.start() + offset, word.end() + offset, word[0]) for word in words]

    def blanked(self, spans: Iterable[Span]) -> str:
        """The clause's own part of the request, with those places blanked."""
        offset = self.span[0]
        shifted = ((max(start - offset, 0), end - offset) for start, end in spans if offset < end)
        return blank(self.spelled(self.span), shifted)

    @cached_property
    def _cue_edges(self) -> tuple[dict[int, Cue], dict[int, Cue]]:
        return {cue.start: cue for cue in self.cues}, {cue.end: cue for cue in self.cues}

    def before(self, position: int) -> Cue | None:
        """The term that ends there, but for spaces and quotation marks."""
        ends = self._cue_edges[1]
        for end in range(position, max(position - _MAX_GAP, 0), -1):
            if end in ends and _GAP.fullmatch(self.request, end, position):
                return ends[end]
        return None

    def after(self, position: int) -> Cue | None:
        starts = self._cue_edges[0]
        for start in range(position, position + _MAX_GAP):
            if start in starts and _GAP.fullmatch(self.request, position, start):
                return starts[start]
        return None

    def term_at(self, span: Span) -> Cue | None:
        """The term that is exactly those words."""
        cue = self._cue_edges[0].get(span[0])
        return cue if cue and cue.end == span[1] else None

    def beside(self, span: Span, *tags: Tag) -> bool:
        return any(cue and cue.means(*tags) for cue in (self.before(span[0]), self.after(span[1])))

    def marker(self, span: Span) -> Cue | None:
        """The preposition, particle or verb that gives those words their part in the clause."""
        return self._marker_after(span[1]) or self._marker_before(span[0])

    def _marker_after(self, position: int) -> Cue | None:
        cue = self.after(position)
        while cue and cue.trails and _is_part_of_a_name(cue):
            cue = self.after(cue.end)
        if not (cue and cue.trails):
            return None
        # In "a.md를 빼고" and "a.md는 빼고" the word after the particle decides.
        following, gives_a_role = self.after(cue.end), self._gives_a_role(cue)
        if following and (following.means("except") or (gives_a_role and following.means("source"))):
            return following
        return cue if gives_a_role else None

    def _marker_before(self, position: int) -> Cue | None:
        cue = self.before(position)
        while cue and cue is not self.verb and _is_part_of_a_name(cue):
            cue = self.before(cue.start)
        if not (cue and not cue.trails and self._gives_a_role(cue)):
            return None
        return (cue.means("inside") and self._exception_before(cue.start)) or cue

    def _exception_before(self, position: int) -> Cue | None:
        """The word that turns a place into an exception: "except in src", "skip anything in src", ", not in src"."""
        cue = self.before(position)
        if cue and cue.means("not") and self.request.endswith(", ", 0, cue.start):
            return cue._replace(tags=frozenset({"except"}))
        while cue and (_is_part_of_a_name(cue) or cue.means("filler")):
            cue = self.before(cue.start)
        return cue if cue and cue.means("except") else None

    def _gives_a_role(self, cue: Cue) -> bool:
        return cue is self.verb or cue.means(*_ROLES)

    def role(self, name: Name) -> Tag | None:
        return self._roles.get(name.span)

    @cached_property
    def _roles(self) -> dict[Span, Tag | None]:
        """Each name's role. The names of a list share that of its first, or of its last where particles follow."""
        roles: dict[Span, Tag | None] = {}
        for names in self._lists():
            markers = [self.marker(name.span) for name in names]
            shared = markers[-1] if markers[-1] and markers[-1].trails else markers[0]
            for name, marker in zip(names, markers, strict=True):
                roles[name.span] = _role_of(marker or shared)
        return roles

    def _lists(self) -> list[list[Name]]:
        lists: list[list[Name]] = []
        for name in self.names:
            start = lists[-1][-1].span[1] if lists else name.span[0]
            joiner = self.before(name.span[0])
            end = joiner.start if joiner and joiner.means("and", "or") else name.span[0]
            if lists and _LIST_GAP.fullmatch(self.request, start, end):
                lists[-1].append(name)
            else:
                lists.append([name])
        return lists


def _is_part_of_a_name(cue: Cue) -> bool:
    """Whether a term only accompanies a name, as "the" and "file" do in "in the file a.md"."""
    return cue.means(*_PART_OF_A_NAME) and not cue.means(*_ROLES)


def _role_of(marker: Cue | None) -> Tag | None:
    return next((role for role in _ROLES if role in marker.tags), "object") if marker else None
