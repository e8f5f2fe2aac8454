"""Reads config.yaml: what it means, and where each part stands in the text, which nodes lose for an alias."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from ...planner.errors import PlannerError

# libyaml builds a document by recursion in C, so deep nesting would crash the process.
_MAX_DEPTH = 100
_MAX_VALUES = 1_000_000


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


class LastKeyWins(SafeConstructor):
    """As in Hermes."""

    def check_mapping_key(self, *_: Any) -> bool:
        return True


def parse(text: str) -> dict[Any, Any]:
    reader = YAML(typ="safe")
    reader.Constructor = LastKeyWins
    try:
        spans(text)
        with warnings.catch_warnings(action="ignore"):  # A warning would quote a line, which may hold a secret.
            document = reader.load(text) or {}
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)  # The error's own text would quote it too.
        place = f" at line {mark.line + 1}" if mark else ""
        raise PlannerError(f"config.yaml is not valid YAML{place}; correct it and try again") from error
    if not isinstance(document, dict):
        raise PlannerError("config.yaml must be a mapping of names to settings; correct it")
    return document


def spans(text: str) -> Span:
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
