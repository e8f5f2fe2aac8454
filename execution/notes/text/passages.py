"""Chooses the passages of a note that answer a query, and cuts passages into the short chunks that are embedded."""

import re
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from .markdown import PROPERTIES, Note, Section, parse
from .narrowing import narrow
from .paths import stem, without_suffix
from .words import TOKENIZER, Term, indexable

_NAMES = -1
"""The row that holds what the note is called, beside one for each passage."""
_PER_SYLLABLE_SHED = 0.85
# A passage goes along with the best one if it scores this share of it.
_NEARLY_AS_GOOD = 0.6
MAX_CHUNKS = 200
CHUNK_CHARS = 240
# One vector for a list of unrelated facts is close to none of them.
_ITEM = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+|]|\d+[.)])\s|[^\n:]{1,40}:\s)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_MARKUP = re.compile(r"^\s*[-*+>]\s+(?:\[.\]\s+)?|\]\([^)\s]*\)|https?://\S+|[\[\]*`|]")


class Choice(NamedTuple):
    passages: list[Section]
    """In the note's order."""
    weight: float
    """Of the query's words that the note holds anywhere."""


def choose(path: str, note: Note, weights: Mapping[Term, float], most: int, marks: Sequence[str] = ()) -> Choice:
    """The passages that best fit a query, or else the note's first. `marks` are the query's tags and links."""
    passages = note.passages()
    names = " ".join([without_suffix(path), *note.titles, *note.aliases, *note.tags])
    headings = " ".join(section.headings[-1] for section in note.sections if section.headings)
    # A title is above every passage, so it tells none from another.
    texts = [" ".join([*(h for h in p.headings if h not in note.titles), p.text]) for p in passages]
    scores: dict[int, float] = defaultdict(float)
    weight = 0.0
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE here USING fts5(text, content = '', tokenize = '{TOKENIZER}')")
        rows = [(_NAMES, f"{names} {headings}"), *enumerate(texts)]
        db.executemany("INSERT INTO here (rowid, text) VALUES (?, ?)", ((n, indexable(text)) for n, text in rows))
        for term, rarity in weights.items():
            found = _holding(db, term)
            weight += rarity * max(found.values(), default=0)
            for number, share in found.items():
                # A word that is all over the note says little about where the answer is.
                scores[number] += rarity * share / len(found) ** 0.5
    for number, text in enumerate(texts):
        scores[number] += sum(mark in text.casefold() for mark in marks)
    ranked = sorted(range(len(passages)), key=lambda number: (-scores[number], not passages[number].text))[:most]
    chosen = [number for number in ranked if scores[number] >= _NEARLY_AS_GOOD * scores[ranked[0]]]
    is_prose = [passage.text and passage.headings != PROPERTIES for passage in passages]
    chosen = [number for number in chosen if scores[number] or is_prose[number]] or chosen[:1]
    return Choice([passages[number] for number in sorted(chosen)], weight)


def _holding(db: sqlite3.Connection, term: Term) -> dict[int, float]:
    """The rows that hold a term. A shorter spelling is a weaker match."""
    found: dict[int, float] = {}
    for shed, spelling in enumerate(term.spellings):
        for (number,) in db.execute("SELECT rowid FROM here WHERE here MATCH ?", [spelling]):
            found.setdefault(number, _PER_SYLLABLE_SHED**shed)
    return found


class Chunk(NamedTuple):
    text: str
    passage: Section

    @property
    def digest(self) -> int:
        """Tells a note's chunks apart, and whether one has changed."""
        return zlib.crc32(self.text.encode(errors="replace"))


def embedded_part(path: str, text: str) -> Note:
    """The part of a note that is embedded: all of it, or the start of a very long one."""
    return parse(*narrow([], text), path=path)


def chunks_of(path: str, note: Note) -> list[Chunk]:
    return list(islice(_chunks(note.titles[0] if note.titles else stem(path), note), MAX_CHUNKS))


def _chunks(title: str, note: Note) -> Iterator[Chunk]:
    for passage in note.passages():
        headings = () if passage.headings == PROPERTIES else passage.headings[-1:]
        label = ", ".join(dict.fromkeys([title, *headings]))
        for item in _ITEM.split(passage.text):
            for piece in _pieces(_MARKUP.sub(" ", item)):
                if any(map(str.isalnum, piece)) or not passage.text:
                    yield Chunk(f"{label}: {' '.join(piece.split())}", passage)


def _pieces(text: str) -> Iterator[str]:
    piece = ""
    for sentence in _SENTENCE_END.split(text):
        if piece and len(piece) + len(sentence) > CHUNK_CHARS:
            yield piece
            piece = ""
        piece += f" {sentence}"
    yield piece
