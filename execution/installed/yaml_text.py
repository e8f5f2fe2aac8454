"""Parses config.yaml, and makes small edits that keep every other byte, which no library's round trip does."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from ...planner.errors import PlannerError

# libyaml builds a document by recursion in C, so deep nesting would crash the process.
_MAX_DEPTH = 100
_MAX_VALUES = 1_000_000
Splice = tuple[int, int, str]

_LINE_END = re.compile(r"\r\n|\r|\n|\Z")


@dataclass
class Span:
    start: int
    end: int
    scalar: str | None = None
    is_alias: bool = False
    is_flow: bool = False
    pairs: list[tuple["Span", "Span"]] = field(default_factory=list)
    items: list["Span"] = field(default_factory=list)
    depth: int = 1
    size: int = 1
    """This and `depth` count what an alias stands for."""

    def find(self, key: str) -> "tuple[Span, Span] | None":
        """A key written in this very mapping, and its value. Of repeated keys, the last counts."""
        return next((pair for pair in reversed(self.pairs) if pair[0].scalar == key), None)


class _AsHermesReads(SafeConstructor):
    """Reads YAML as Hermes does: the last of repeated keys counts, and a bare `y` or `n` is text."""

    def check_mapping_key(self, *_: Any) -> bool:
        return True

    def construct_yaml_bool(self, node: Any) -> Any:
        return node.value if len(node.value) == 1 else super().construct_yaml_bool(node)


_AsHermesReads.add_constructor("tag:yaml.org,2002:bool", _AsHermesReads.construct_yaml_bool)


@lru_cache(maxsize=4)
def parse(text: str) -> dict[Any, Any]:
    """What config.yaml says. A command asks many times, so the result is shared, and must not be changed."""
    reader = YAML(typ="safe")
    reader.version, reader.Constructor = (1, 1), _AsHermesReads
    try:
        spans(text)
        with warnings.catch_warnings(action="ignore"):  # A warning would quote a line, which may hold a secret.
            document = reader.load(text) or {}
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)  # The error's own text would quote it too.
        place = f" at line {min(mark.line + 1, len(text.splitlines()))}" if mark else ""
        raise PlannerError(f"config.yaml is not valid YAML{place}; correct it and try again") from error
    if not isinstance(document, dict):
        raise PlannerError("config.yaml must be a mapping of names to settings; correct it")
    return document


@lru_cache(maxsize=4)
def spans(text: str) -> Span:
    """Where each part stands in the text, which a parser's nodes lose for an alias."""
    # libyaml does not count a byte order mark in its positions.
    body = text.removeprefix("\ufeff")
    stream = YAML(typ="safe").parse(body)
    first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    return _span(first, stream, len(text) - len(body), {}, 1) if first else Span(0, 0)


def _span(event: Any, stream: Iterator[Any], offset: int, anchors: dict[str, Span], level: int) -> Span:
    span = Span(offset + event.start_mark.index, offset + event.end_mark.index, getattr(event, "value", None))
    if isinstance(event, events.AliasEvent):
        target = anchors.get(event.anchor, span)
        span.is_alias, span.depth, span.size = True, target.depth, target.size
    elif event.anchor:
        anchors[event.anchor] = span
    if level + span.depth > _MAX_DEPTH:
        line = event.start_mark.line + 1
        raise PlannerError(f"config.yaml is nested over {_MAX_DEPTH} levels deep at line {line}; flatten it")
    if not isinstance(event, events.CollectionStartEvent):
        return span
    span.depth = _MAX_DEPTH  # Until it is closed: an alias of it inside it would have no end.
    parts = []
    while not isinstance(last := next(stream), events.CollectionEndEvent):
        parts.append(_span(last, stream, offset, anchors, level + 1))
    span.depth = 1 + max((part.depth for part in parts), default=0)
    span.size += sum(part.size for part in parts)
    if span.size > _MAX_VALUES:
        raise PlannerError(f"the aliases in config.yaml stand for over {_MAX_VALUES:,} values; remove some")
    span.is_flow = bool(event.flow_style)
    # A block's end event comes only after the comments that follow it.
    span.end = offset + last.end_mark.index if span.is_flow else parts[-1].end
    if isinstance(event, events.MappingStartEvent):
        span.pairs = list(zip(parts[::2], parts[1::2], strict=True))
    else:
        span.items = parts
    return span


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
