"""Small edits to a YAML text that leave every other byte as it was, which no library's round trip does."""

import re

from .yaml_spans import Span

Splice = tuple[int, int, str]

_LINE_END = re.compile(r"\r\n|\r|\n|\Z")


def spliced(text: str, splices: list[Splice]) -> str:
    for start, end, replacement in sorted(splices, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def line_start(text: str, index: int) -> int:
    return max(text.rfind("\n", 0, index) + 1, text.rfind("\r", 0, index) + 1, int(text.startswith("\ufeff")))


def line_end(text: str, index: int) -> re.Match[str]:
    return next(_LINE_END.finditer(text, index))


def prepending(text: str, collection: Span, member: str) -> list[Splice]:
    """Puts a pair first in a mapping, or an item first in a list."""
    members = _members(collection)
    if collection.is_flow:
        place = members[0][0] if members else collection.end - 1
        return [(place, place, f"{member}, " if members else member)]
    if not members:
        return []
    first = members[0][0]
    return [(first, first, member + (line_end(text, 0)[0] or "\n") + text[line_start(text, first) : first])]


def removing_key(text: str, mapping: Span, key: str) -> list[Splice]:
    pair = mapping.find(key)
    return removing(text, mapping, mapping.pairs.index(pair)) if pair else []


def removing(text: str, collection: Span, position: int) -> list[Splice]:
    members = _members(collection)
    start, end = members[position]
    if collection.is_flow:
        if comma := re.match(r"\s*, ?", text[end:]):
            return [(start, end + comma.end(), "")]
        return [(members[position - 1][1] if position else start, end, "")]
    line, rest = line_start(text, start), line_end(text, end)
    if comment := text[end : rest.start()].lstrip():
        return [(line, rest.start(), text[line:start].partition("-")[0] + comment)]
    return [(line, rest.end(), "")]


def _members(collection: Span) -> list[tuple[int, int]]:
    return [(key.start, value.end) for key, value in collection.pairs] or [(i.start, i.end) for i in collection.items]
