"""Edits the text of config.yaml, and leaves every other byte as it was. `setup` and the proxy both edit through this.

Hermes's own commands write the file anew, without its comments and anchors. Here an edit is a splice, which counts only
if the result parses to what was meant. A key is dotted, as in `plugins.enabled`.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...planner.errors import PlannerError, Refusal
from .config_file import list_at, value_at
from .yaml_text import Span, Splice, adding_key, parse, prepending, removing, removing_key, spans, spliced


def with_value(text: str, key: str, value: Any) -> str:
    """The text with a key set to a value. None removes the key."""
    document, names = parse(text), key.split(".")
    if value_at(document, key) == value:
        return text
    wanted = _replaced(document, names, value)
    edits = _unsetting(text, names) if value is None else _setting(text, names, wanted)
    return _first_sound(text, edits, wanted, f"{'remove' if value is None else 'set'} `{key}`")


def with_item(text: str, key: str, item: str) -> str:
    document, names = parse(text), key.split(".")
    if item in (items := list_at(document, key)):
        return text
    wanted, pairs = _replaced(document, names, [item, *items]), _pairs(text, names)
    edits: Iterable[list[Splice]] = []
    if len(pairs) == len(names) and (pairs[-1][1].items or pairs[-1][1].is_flow):
        edits = [prepending(text, pairs[-1][1], json.dumps(item))] if value_at(document, key) == items else []
    elif items or value_at(document, key) is None:
        edits = _setting(text, names, wanted)
    return _first_sound(text, edits, wanted, f"add {item} to `{key}`")


def without_item(text: str, key: str, item: str) -> str:
    document, names = parse(text), key.split(".")
    if item not in (items := list_at(document, key)):
        return text
    wanted, pairs = _replaced(document, names, [other for other in items if other != item]), _pairs(text, names)
    listed = pairs[-1][1] if len(pairs) == len(names) else Span(0, 0)
    edits: Iterable[list[Splice]]
    if text[listed.start : listed.end] == _written([item]):
        edits = _unsetting(text, names)
    elif not listed.items:  # It is inherited, or an alias.
        edits = _setting(text, names, wanted)
    else:
        emptied = [_after_the_colon(text, pairs[-1][0], " []")]
        is_last = len(items) == 1 and not listed.is_flow
        places = [place for place, other in enumerate(items) if other == item]
        edits = [[splice for place in places for splice in removing(text, listed, place)] + emptied * is_last]
    return _first_sound(text, edits, wanted, f"take {item} out of `{key}`")


def _pairs(text: str, names: list[str]) -> list[tuple[Span, Span]]:
    """Each key on the way with its value, as far as they are written there."""
    pairs, parent = [], spans(text)
    for name in names:
        if not (pair := parent.find(name)):
            break
        pairs.append(pair)
        parent = pair[1]
    return pairs


def _setting(text: str, names: list[str], wanted: dict[Any, Any]) -> Iterator[list[Splice]]:
    pairs = _pairs(text, names)
    parent = pairs[-1][1] if pairs else spans(text)
    if pairs and (len(pairs) == len(names) or not (parent.pairs or parent.is_flow)):
        colon = text.index(":", pairs[-1][0].end) + 1
        written = _written(value_at(wanted, ".".join(names[: len(pairs)])))
        if parent.end > parent.start and not text[colon : parent.start].strip(" \t"):
            yield [(parent.start, parent.end, written)]
        yield [(colon, max(parent.end, colon), f" {written}")]
    else:
        written = _written(value_at(wanted, ".".join(names[: len(pairs) + 1])))
        yield from adding_key(text, parent, names[len(pairs)], written)


def _unsetting(text: str, names: list[str]) -> Iterator[list[Splice]]:
    """The edits that remove a key, and with it the sections that were added only to hold it."""
    pairs = _pairs(text, names)
    if len(pairs) < len(names):
        return
    parents = [spans(text), *(value for _, value in pairs[:-1])]
    depth = len(names) - 1
    while depth and len(parents[depth].pairs) == 1 and text.startswith('{ "', parents[depth].start):
        depth -= 1
    # Hermes takes a section with nothing in it for a null, which hides that section's defaults.
    is_emptied = depth > 0 and len(parents[depth].pairs) == 1 and not parents[depth].is_flow
    emptied = [_after_the_colon(text, pairs[depth - 1][0], " {}")] if is_emptied else []
    yield removing_key(text, parents[depth], names[depth]) + emptied


def _after_the_colon(text: str, key: Span, written: str) -> Splice:
    colon = text.index(":", key.end) + 1
    return colon, colon, written


def _written(value: Any) -> str:
    """A value as JSON, which keeps a JSON file valid. The inner spaces mark a section or list as added here."""
    if isinstance(value, dict) and value:
        return f"{{ {', '.join(f'{json.dumps(name)}: {_written(inner)}' for name, inner in value.items())} }}"
    if isinstance(value, list) and value:
        return f"[ {', '.join(map(_written, value))} ]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _replaced(section: Any, names: list[str], value: Any) -> dict[Any, Any]:
    if not isinstance(section or {}, dict):
        raise Refusal(f"what should hold `{names[0]}` in config.yaml is not a mapping; correct it")
    section = section or {}
    return {**section, names[0]: _replaced(section.get(names[0]), names[1:], value) if names[1:] else value}


def _first_sound(text: str, edits: Iterable[list[Splice]], wanted: dict[Any, Any], what: str) -> str:
    for edit in edits:
        with suppress(PlannerError):
            if without_empty(parse(edited := spliced(text, edit))) == without_empty(wanted):
                return edited
    raise Refusal(f"cannot {what} in config.yaml and leave the rest as it is; make that change by hand")


def without_empty(value: Any) -> Any:
    """A document without its empty sections and lists, which say no more than missing ones."""
    if not isinstance(value, dict):
        return value
    inner = ((name, without_empty(member)) for name, member in value.items())
    return {name: member for name, member in inner if member not in (None, {}, [])}
