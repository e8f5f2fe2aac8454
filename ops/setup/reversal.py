"""Takes one edit out of a file again, byte for byte, though others may have changed the file since."""

import heapq
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from ...execution.installed.config_edit import without_empty
from ...planner.errors import PlannerError
from ...planner.records import Record
from .settings import Setting

_MAX_PLACES = 8
_NEIGHBOUR_CHARS = 12


class TextEdit(Record):
    """One edit of a file. Only what differed is kept, since the rest of these files holds secrets."""

    old: str
    new: str
    start: int
    is_at_the_end: bool
    neighbours: tuple[int, int]
    """A checksum of the text on each side, by which the place is found again."""

    @classmethod
    def between(cls, old: str, new: str) -> Self:
        start = _shared_start(old, new)
        after = _shared_start(old[start:][::-1], new[start:][::-1])
        neighbours = _neighbours(new, start, len(new) - after)
        old, new = (text[start : len(text) - after] for text in (old, new))
        return cls(old=old, new=new, start=start, is_at_the_end=not after, neighbours=neighbours)

    def reversals(self, text: str) -> Iterator[str]:
        """The text with the old part in each place where the new one may now stand, the likeliest first."""

        def unlikeness(start: int) -> tuple[int, int]:
            now = _neighbours(text, start, start + len(self.new))
            return sum(one != other for one, other in zip(now, self.neighbours, strict=True)), abs(start - self.start)

        starts = (found.start() for found in re.finditer(f"(?={re.escape(self.new)})", text))
        ended_the_last_line = self.is_at_the_end and not self.old and self.new.startswith(("\r", "\n"))
        for start in heapq.nsmallest(_MAX_PLACES, starts, key=unlikeness):
            rest = text[start + len(self.new) :]
            if not (ended_the_last_line and rest):  # That line end now parts two lines.
                yield text[:start] + self.old + rest


def _shared_start(one: str, other: str) -> int:
    differences = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))


def _neighbours(text: str, start: int, end: int) -> tuple[int, int]:
    before, after = text[max(start - _NEIGHBOUR_CHARS, 0) : start], text[end : end + _NEIGHBOUR_CHARS]
    return zlib.crc32(before.encode()), zlib.crc32(after.encode())


def restored(text: str, before: Setting, edit: TextEdit | None) -> str:
    """The text with the setting as it was: in its old spelling, where that changes nothing else."""
    plain = before.applied_to(text)
    meaning = _meaning(before.parse(plain))
    for reversal in edit.reversals(text) if edit else ():
        with suppress(PlannerError):
            if _meaning(before.parse(reversal)) == meaning:
                return reversal
    return plain


def _meaning(value: Any) -> Any:
    """A document for comparing, in which the order of a list does not count."""
    if isinstance(value, dict):
        return {name: _meaning(member) for name, member in without_empty(value).items()}
    return sorted(map(repr, value)) if isinstance(value, list) else value
