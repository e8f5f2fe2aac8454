"""Cuts a note into the short texts that are embedded. They come from its passages, so they hold nothing withheld."""

import re
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .markdown import PROPERTIES, Note, Section, parse
from .narrowing import narrow
from .paths import stem

MAX_CHUNKS = 200
CHUNK_CHARS = 240
# One vector for a list of unrelated facts is close to none of them.
_ITEM = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+|]|\d+[.)])\s|[^\n:]{1,40}:\s)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_MARKUP = re.compile(r"^\s*[-*+>]\s+(?:\[.\]\s+)?|\]\([^)\s]*\)|https?://\S+|[\[\]*`|]")


class Chunk(NamedTuple):
    text: str
    passage: Section

    @property
    def digest(self) -> int:
        """Tells a note's chunks apart, and whether one has changed."""
        return zlib.crc32(self.text.encode(errors="replace"))


def embedded_part(path: str, text: str) -> Note:
    """Of a very long note, its opening."""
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
