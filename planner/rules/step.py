"""One step of a request, with the terms and names found in it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ..evidence import Entry
from .language import Tag
from .lexicon import VERBS, Cue
from .quoting import Span, blank

_WORD = re.compile(r"[^\W_]+(?:['’.-][^\W_]+)*")
_GAP = re.compile(r"[\s\"'`“”‘’«»「」(*@]*")
_LIST_GAP = re.compile(r"[\s\"'`“”‘’«»「」()*,、+&]*")

_ROLES: tuple[Tag, ...] = ("except", "into", "inside", "source", "object")
_PART_OF_A_NAME: tuple[Tag, ...] = ("the", "that", "every", "file", "files", "folder", "document", "named", "kind")


@dataclass(frozen=True)
class Name:
    """Something that the request refers to."""

    span: Span
    kind: Literal["path", "glob", "identifier", "quotation", "url", "email", "command", "link", "title", "day", "notes"]
    text: str
    entries: tuple[Entry, ...] = ()
    """What a path may mean. Empty where the evidence has no such thing."""
    lines: tuple[int, int | None] | None = None
    described: bool = False
    """The request speaks of the file without spelling its name."""

    @property
    def entry(self) -> Entry | None:
        return self.entries[0] if len(self.entries) == 1 else None


class Word(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Step:
    """A clause with at most one order in it. Positions count from the start of the request."""

    request: str
    span: Span
    cues: list[Cue]
    names: list[Name]
    verb: Cue | None = None
    mood: Literal["asked", "forbidden", "how"] = "asked"
    follows: bool = False
    """It comes after the step before it, by a word such as "then"."""
    tags: set[Tag] = field(init=False)

    def __post_init__(self) -> None:
        self.tags = {tag for cue in self.cues for tag in cue.tags} - VERBS
        if self.text.endswith(("?", "？")) and not self.verb:
            self.tags.add("question")

    @cached_property
    def text(self) -> str:
        return self.request[self.span[0] : self.span[1]].strip(" \n,;:")

    def orders(self, *verbs: Tag) -> bool:
        return self.mood == "asked" and self.verb is not None and self.verb.means(*verbs)

    def has(self, *tags: Tag) -> bool:
        return not self.tags.isdisjoint(tags)

    def having(self, *tags: Tag) -> list[Cue]:
        return [cue for cue in self.cues if cue.means(*tags)] if self.has(*tags) else []

    def named(self, *kinds: str) -> list[Name]:
        return [name for name in self.names if name.kind in kinds]

    @property
    def asks(self) -> bool:
        """It wants to know something, and changes nothing."""
        return self.orders("read", "show", "find", "judge") or (not self.verb and self.has("question"))

    def other_words(self) -> list[Word]:
        """The words that are neither vocabulary nor names."""
        offset = self.span[0]
        taken = [(cue.start, cue.end) for cue in self.cues] + [name.span for name in self.names]
        text = self.request[offset : self.span[1]]
        rest = blank(text, ((max(start - offset, 0), end - offset) for start, end in taken if offset < end))
        # What is left of a word whose stem is a term is only its ending.
        endings = {cue.end - offset for cue in self.cues if cue.verb_position == "last"}
        words = (word for word in _WORD.finditer(rest) if word.start() not in endings)
        return [Word(word.start() + offset, word.end() + offset, word[0]) for word in words]

    @cached_property
    def _cue_edges(self) -> tuple[dict[int, Cue], dict[int, Cue]]:
        return {cue.start: cue for cue in self.cues}, {cue.end: cue for cue in self.cues}

    def before(self, position: int) -> Cue | None:
        """The term that ends there, but for spaces and quotation marks."""
        ends = self._cue_edges[1]
        nearby = range(position, max(position - 4, 0), -1)
        return next((ends[end] for end in nearby if end in ends and self.adjoins(end, position)), None)

    def after(self, position: int) -> Cue | None:
        starts = self._cue_edges[0]
        nearby = range(position, position + 4)
        return next((starts[start] for start in nearby if start in starts and self.adjoins(position, start)), None)

    def adjoins(self, end: int, start: int) -> bool:
        return end <= start and bool(_GAP.fullmatch(self.request, end, start))

    def beside(self, span: Span, *tags: Tag) -> bool:
        return any(cue and cue.means(*tags) for cue in (self.before(span[0]), self.after(span[1])))

    def marker(self, span: Span) -> Cue | None:
        """The preposition, particle or verb that gives those words their part in the clause."""
        cue = self.after(span[1])
        while cue and cue.verb_position == "last" and cue.means(*_PART_OF_A_NAME) and not cue.means(*_ROLES):
            cue = self.after(cue.end)
        if cue and cue.verb_position == "last" and (cue is self.verb or cue.means(*_ROLES)):
            following = self.after(cue.end)
            return following if following and following.means("except", "source") else cue
        cue = self.before(span[0])
        while cue and cue is not self.verb and cue.means(*_PART_OF_A_NAME) and not cue.means(*_ROLES):
            cue = self.before(cue.start)
        return cue if cue and cue.verb_position != "last" and (cue is self.verb or cue.means(*_ROLES)) else None

    def role(self, name: Name) -> Tag | None:
        return self._roles.get(name.span)

    @cached_property
    def _roles(self) -> dict[Span, Tag | None]:
        """The names of a list share the role of its first, or of its last where particles follow."""
        roles: dict[Span, Tag | None] = {}
        for names in self._lists():
            first, last = self.marker(names[0].span), self.marker(names[-1].span)
            shared = last if last and last.verb_position == "last" else first
            for name in names:
                roles[name.span] = self._role_of(self.marker(name.span) or shared)
        return roles

    def _role_of(self, marker: Cue | None) -> Tag | None:
        if marker is None:
            return None
        return next((role for role in _ROLES if role in marker.tags), "object")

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
