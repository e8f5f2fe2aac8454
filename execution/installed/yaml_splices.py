"""Small edits to a YAML text that leave every other byte as it was, which no library's round trip does."""

import re
from collections.abc import Iterator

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


def adding_key(text: str, mapping: Span, key: str, value: str) -> Iterator[list[Splice]]:
    """The ways to add a pair, best first. Put first in a block, it would part a comment from the key below it."""
    if mapping.is_flow:
        yield prepending(text, mapping, f'"{key}": {value}')
        return
    first = mapping.pairs[0][0].start if mapping.pairs else 0
    line, newline = f"{text[line_start(text, first) : first]}{key}: {value}", line_end(text, 0)[0] or "\n"
    end = line_end(text, mapping.end).end() if line.startswith(" ") else len(text)
    yield [(end, end, line + newline if text[:end][-1:] in "\r\n\ufeff" else newline + line)]
    yield prepending(text, mapping, f"{key}: {value}")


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
    if not rest[0]:  # The last line has no line end, so the one before it goes.
        line = len(text[:line].removesuffix("\n").removesuffix("\r"))
    return [(line, rest.end(), "")]


def _members(collection: Span) -> list[tuple[int, int]]:
    return [(key.start, value.end) for key, value in collection.pairs] or [(i.start, i.end) for i in collection.items]
