"""Finds the lines of one file that match a pattern."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ...policy.secrets.redaction import holds_private_key, holds_secret, may_hold_secret
from ..sandbox.protocol import Skip
from .text import opened, with_plain_line_ends

MAX_SEARCHED_BYTES = 4 << 20
MAX_LINE_CHARS = 200
CUT = "[cut]"
# Hermes's own search takes a NUL this early for the sign of a binary file.
_SNIFFED_BYTES = 8_192
_CONTEXT_CHARS = 2_000
_TABLE_FILE = re.compile(r"\.[ct]sv$", re.IGNORECASE)
_HEADING = re.compile(r"#{1,6}[ \t]")
_MAX_ROWS = 1_000


class Hit(NamedTuple):
    row: int
    """Its line's place among those searched."""
    column: int


class Searched(NamedTuple):
    path: str
    gap: str | None = None
    """Why the file may have more hits."""
    hits: Sequence[Hit] = ()
    lines: Sequence[str] = ()
    first_number: int = 1
    """Of its first line. It is negative, and counts from the end, where the file's start was not searched."""

    def excerpt(self, hit: Hit) -> str | None:
        """The line, or the part of it around the match. None if it may show a secret."""
        line = self.lines[hit.row]
        start = max(min(hit.column - MAX_LINE_CHARS // 2, len(line) - MAX_LINE_CHARS), 0)
        end = start + MAX_LINE_CHARS
        # A secret's name can stand on the line above, or before the cut.
        before = "\n".join([*self.lines[max(hit.row - 1, 0) : hit.row], line[:start]])[-_CONTEXT_CHARS:]
        if holds_secret(before + line[start : end + _CONTEXT_CHARS], self.path):
            return None
        return f"{CUT} " * (start > 0) + line[start:end] + f" {CUT}" * (end < len(line))

    def may_tell_a_secret(self, hit: Hit) -> bool:
        """Whether a line may tell a secret, read with its column headers, its heading and the line above."""
        line = self.lines[hit.row][max(hit.column - _CONTEXT_CHARS, 0) : hit.column + _CONTEXT_CHARS]
        if _TABLE_FILE.search(self.path):
            if self.first_number < 0:  # The headers were not read.
                return True
            labels = [next(filter(str.strip, self.lines), "").lstrip()[:_CONTEXT_CHARS]]
        else:
            above = [text[-_CONTEXT_CHARS:] for text in reversed(self.lines[max(hit.row - _MAX_ROWS, 0) : hit.row])]
            rows = list(takewhile(lambda row: "|" in row, above)) if "|" in line else []
            headings = filter(_HEADING.match, above) if self.path.lower().endswith((".md", ".txt")) else ()
            labels = [*islice(headings, 1), *rows[-1:], *islice(filter(str.strip, above), 1)]
        return may_hold_secret("\n".join([*labels, line]), self.path)


def search_file(path: str, pattern: re.Pattern[str], out_of_time: Callable[[], bool]) -> Searched | None:
    """Finds the matching lines of a file. None for what holds no text to search."""
    try:
        with opened(path) as (file, status):
            encoding = json.detect_encoding(content := file.read(min(status.st_size, _SNIFFED_BYTES)))
            if "\0" in content.decode(encoding, errors="replace"):
                return None
            if status.st_size > len(content):
                file.seek(max(status.st_size - MAX_SEARCHED_BYTES, 0))
                content = file.read(min(status.st_size, MAX_SEARCHED_BYTES))
    except Skip:
        is_a_file = os.path.isfile(path) and not os.path.islink(path)
        return Searched(path, "what could not be read") if is_a_file else None
    text = with_plain_line_ends(content.decode(encoding, errors="replace"))
    gap, number = None, 1
    if "\ufffd" in text and not pattern.pattern.isascii():
        gap = "text that is not UTF-8"
    if status.st_size > MAX_SEARCHED_BYTES:
        gap, text = f"all but the last {MAX_SEARCHED_BYTES >> 20} MiB", text.partition("\n")[2]
        number = -text.removesuffix("\n").count("\n") - 1
    # Accents and Korean syllables can be stored whole or in parts. The pattern has them whole.
    composed = text if pattern.pattern.isascii() else unicodedata.normalize("NFC", text)
    if not (hits := list(_hits(composed, pattern, out_of_time))):
        return Searched(path, gap)
    if holds_private_key(text):
        return Searched(path, "what may hold a secret")
    lines = text.split("\n")
    if composed != text:
        hits = [Hit(row, _as_stored(lines[row], column)) for row, column in hits]
    return Searched(path, gap, hits, lines, number)


def _as_stored(line: str, column: int) -> int:
    """A column of a composed line, counted again in the line as it is stored."""
    composed = unicodedata.normalize("NFC", line)
    return column if composed == line else min(len(unicodedata.normalize("NFD", composed[:column])), len(line))


def _hits(text: str, pattern: re.Pattern[str], out_of_time: Callable[[], bool]) -> Iterator[Hit]:
    """The first match in each line. Searching the text as a whole is much quicker than line by line."""
    row = counted = position = 0
    while position < len(text) and (found := pattern.search(text, position)):
        if out_of_time():
            raise TimeoutError
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.start())
        end = len(text) if end < 0 else end
        # The first match may have run on into the next line.
        if start < len(text) and (found := pattern.search(text, start, end)):
            row, counted = row + text.count("\n", counted, start), start
            yield Hit(row, found.start() - start)
        position = end + 1
