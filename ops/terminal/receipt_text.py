"""A receipt as text. Whatever it holds is shown, so a new kind of receipt needs nothing here."""

import json
from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

from .drawing import Json, call_text, draw_graph
from .output import many_lines, table

_FIRST = ("id", "time", "closed", "actor", "capability", "asked", "rung", "decision", "reason", "outcome")
_UNRUN_PLAN = "plan (not run; a verdict says what the ladder would allow)"
# These only repeat the calls and the `record`.
_DRAWN_SCORES = ("missed", "capabilities")


def receipt_text(receipt: Json) -> str:
    fields = {name: receipt.get(name) for name in _FIRST} | dict(receipt)
    del fields["schema"]
    drawn = list(_turn_parts(fields)) if receipt["capability"] == "turn" and "detail_removed" not in receipt else []
    held = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    lines = table((name, _inline(value)) for name, value in held.items() if _fits_a_line(value))
    blocks = [(name, _block(value)) for name, value in held.items() if not _fits_a_line(value)]
    return "\n\n".join([lines, *(f"{many_lines(name.capitalize())}\n{text}" for name, text in (*drawn, *blocks))])


def _turn_parts(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Takes out of `fields` what it draws."""
    plan, calls = fields.pop("plan", None), fields.pop("calls", None)
    title = _UNRUN_PLAN if fields["decision"] == "shadow" else "plan"
    yield title, draw_graph(plan) if plan else "  (none was made)"
    fields |= {name: value for name, value in (plan or {}).items() if name != "tasks"}
    if calls is None:
        yield "actual calls", "  The turn's end was never reported, so its calls are unknown."
        return
    rows = [(f"call {call['round']}", call_text(call["tool"], call["arguments"]), call["status"]) for call in calls]
    yield "actual calls", table(rows, "  ") or "  (none)"
    if scores := fields.pop("scores", None):
        yield "scores", _block({name: value for name, value in scores.items() if name not in _DRAWN_SCORES})


def _fits_a_line(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) and len(item.split()) == 1 for item in value)
    return not isinstance(value, Mapping) and "\n" not in str(value)


def _block(value: Any) -> str:
    if isinstance(value, str):
        return indent(many_lines(value.rstrip("\n")), "  ")
    if isinstance(value, list):
        return table(([_inline(item)] for item in value), "  ")
    if value.get("tasks") and all("wave" in task for task in value["tasks"]):
        return draw_graph(value)
    return table(((name, _inline(item)) for name, item in value.items()), "  ")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_nested(item)}" for name, item in value.items() if item is not None)
    if isinstance(value, list):
        return ", ".join(map(_nested, value)) or "none"
    return "n/a" if value is None else value if isinstance(value, str) else json.dumps(value)


def _nested(value: Any) -> str:
    return f"({_inline(value)})" if isinstance(value, Mapping | list) else _inline(value)
