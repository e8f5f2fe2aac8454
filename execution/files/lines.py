"""Finds the lines of one file that match a pattern."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate, islice, takewhile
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


class Line(NamedTuple):
    number: int
    """Negative where it counts from the end of a file whose start was not searched."""
    start: int
    end: int
    match_at: int


class Searched(NamedTuple):
    path: str
    text: str
    lines: list[Line]
    gap: str | None
    """Why the file may have more such lines."""

    def excerpt(self, line: Line) -> str | None:
        """The line, or the part of it around the match. None if it may show a secret."""
        start = max(min(line.match_at - MAX_LINE_CHARS // 2, line.end - MAX_LINE_CHARS), line.start)
        end = min(start + MAX_LINE_CHARS, line.end)
        # A secret's name can stand on the line above, or before the cut.
        before = max(self.text.rfind("\n", 0, max(line.start - 1, 0)) + 1, start - _CONTEXT_CHARS)
        if holds_secret(self.text[before : min(end + _CONTEXT_CHARS, line.end)], self.path):
            return None
        return f"{CUT} " * (start > line.start) + self.text[start:end] + f" {CUT}" * (end < line.end)

    def may_tell_a_secret(self, line: Line) -> bool:
        """Whether a line may tell a secret, read with its column headers, its heading and the line above."""
        start, end = max(line.start, line.match_at - _CONTEXT_CHARS), min(line.end, line.match_at + _CONTEXT_CHARS)
        if _TABLE_FILE.search(self.path):
            if line.number < 0:  # The headers were not read.
                return True
            labels = [self.text[:_CONTEXT_CHARS].lstrip().partition("\n")[0]]
        else:
            above = list(islice(self._lines_above(line.start), _MAX_ROWS))
            rows = list(takewhile(lambda row: "|" in row, above)) if "|" in self.text[start:end] else []
            headings = filter(_HEADING.match, above) if self.path.lower().endswith((".md", ".txt")) else ()
            labels = [*islice(headings, 1), *rows[-1:], *islice(filter(str.strip, above), 1)]
        return may_hold_secret("\n".join([*labels, self.text[start:end]]), self.path)

    def _lines_above(self, start: int) -> Iterator[str]:
        while start > 0:
            end, start = start - 1, self.text.rfind("\n", 0, start - 1) + 1
            yield self.text[max(start, end - _CONTEXT_CHARS) : end]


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
        return Searched(path, "", [], "what could not be read") if is_a_file else None
    text = with_plain_line_ends(content.decode(encoding, errors="replace"))
    gap, number = None, 1
    if "\ufffd" in text and not pattern.pattern.isascii():
        gap = "text that is not UTF-8"
    if status.st_size > MAX_SEARCHED_BYTES:
        gap, text = f"all but the last {MAX_SEARCHED_BYTES >> 20} MiB", text.partition("\n")[2]
        number = -text.removesuffix("\n").count("\n") - 1
    # Accents and Korean syllables can be stored whole or in parts. The pattern has them whole.
    composed = text if pattern.pattern.isascii() else unicodedata.normalize("NFC", text)
    lines = list(_matching(composed, pattern, number, out_of_time))
    if lines and composed != text:
        lines = _as_stored(lines, text, composed, number)
    if lines and holds_private_key(text):
        return Searched(path, "", [], "what may hold a secret")
    return Searched(path, text, lines, gap)


def _as_stored(lines: list[Line], text: str, composed: str, first_number: int) -> list[Line]:
    """The same lines, by their places in the text as it is stored."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    stored = []
    for line in lines:
        start, end = starts[line.number - first_number], starts[line.number - first_number + 1] - 1
        before = len(unicodedata.normalize("NFD", composed[line.start : line.match_at]))
        stored.append(Line(line.number, start, end, min(start + before, end)))
    return stored


def _matching(text: str, pattern: re.Pattern[str], number: int, out_of_time: Callable[[], bool]) -> Iterator[Line]:
    counted = position = 0
    while position < len(text) and (found := pattern.search(text, position)):
        if out_of_time():
            raise TimeoutError
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.start())
        end = len(text) if end < 0 else end
        # The first match may have run on into the next line.
        if start < len(text) and (found := pattern.search(text, start, end)):
            number, counted = number + text.count("\n", counted, start), start
            yield Line(number, start, end, found.start())
        position = end + 1
