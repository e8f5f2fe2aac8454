"""Where each part of a YAML text stands. A parser's own nodes lose the place of an alias."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

# Hermes's choice. Unlike the parser written in Python, libyaml takes a tab for a space after a colon or a value.
Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Span:
    start: int
    end: int
    scalar: str | None = None
    is_alias: bool = False
    is_flow: bool = False
    pairs: list[tuple["Span", "Span"]] = field(default_factory=list)

    def find(self, key: str) -> "tuple[Span, Span] | None":
        """A key written in this very mapping, and its value. Of repeated keys, the last counts."""
        return next((pair for pair in reversed(self.pairs) if pair[0].scalar == key), None)


def spans(text: str) -> Span:
    # libyaml does not count a byte order mark in its positions.
    body = text.removeprefix("\ufeff")
    events = yaml.parse(body, Loader)
    first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    return _span(first, events, len(text) - len(body)) if first else Span(0, 0)


def _span(event: Any, events: Iterator[Any], offset: int) -> Span:
    span = Span(offset + event.start_mark.index, offset + event.end_mark.index)
    if not isinstance(event, yaml.CollectionStartEvent):
        span.scalar = getattr(event, "value", None)
        span.is_alias = isinstance(event, yaml.AliasEvent)
        return span
    parts = []
    while not isinstance(last := next(events), yaml.CollectionEndEvent):
        parts.append(_span(last, events, offset))
    span.is_flow = bool(event.flow_style)
    # A block's end event comes only after the comments that follow it.
    span.end = offset + last.end_mark.index if span.is_flow and last.end_mark else parts[-1].end
    if isinstance(event, yaml.MappingStartEvent):
        span.pairs = list(zip(parts[::2], parts[1::2], strict=True))
    return span
