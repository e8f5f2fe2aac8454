"""A receipt as text. Whatever it holds is shown, so a new kind of receipt needs nothing here."""

import json
from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

from ...execution.receipts.receipt import Receipt, RecordedPlan, RecordedTurn
from ...policy.authority.ladder import label
from .output import many_lines, table
from .plan_text import call_text, graph_text

_FIRST = ("id", "time", "closed", "actor", "capability", "asked", "rung", "decision", "reason", "outcome")
_UNRUN_PLAN = "plan (not run; a verdict says what the ladder would allow)"


def receipt_text(receipt: Receipt) -> str:
    fields = dict.fromkeys(_FIRST) | {name: value for name, value in receipt.stored.items() if name != "schema"}
    if receipt.rung and receipt.decision == "hold":
        fields["rung"] = label("act")
    drawn = []
    if isinstance(receipt, RecordedTurn) and not receipt.detail_removed:
        drawn = list(_turn_parts(receipt))
        fields |= dict.fromkeys(("plan", "calls", "scores"))
        fields |= {"missing": list(receipt.plan.missing), "known": list(receipt.plan.known)} if receipt.plan else {}
    held = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    lines = table((name, _inline(value)) for name, value in held.items() if _fits_a_line(value))
    blocks = [(name, _block(value)) for name, value in held.items() if not _fits_a_line(value)]
    return "\n\n".join([lines, *(f"{many_lines(name.capitalize())}\n{text}" for name, text in (*drawn, *blocks))])


def _turn_parts(turn: RecordedTurn) -> Iterator[tuple[str, str]]:
    yield (
        _UNRUN_PLAN if turn.decision == "shadow" else "plan",
        graph_text(turn.plan, "READ" in turn.flags) if turn.plan else "  (none was made)",
    )
    if turn.calls is None:
        yield "actual calls", "  The turn's end was never reported, so its calls are unknown."
        return
    rows = [(f"call {call.round}", call_text(call.tool, call.arguments), call.status) for call in turn.calls]
    yield "actual calls", table(rows, "  ") or "  (none)"
    if turn.scores:  # Two of them only repeat the calls and the `record`.
        yield "scores", _block(turn.scores.model_dump(exclude={"missed", "capabilities"}))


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
        return graph_text(RecordedPlan.model_validate(value))
    return table(((name, _inline(item)) for name, item in value.items()), "  ")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_nested(item)}" for name, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return ", ".join(map(_nested, value)) or "none"
    return "n/a" if value is None else value if isinstance(value, str) else json.dumps(value)


def _nested(value: Any) -> str:
    return f"({_inline(value)})" if isinstance(value, Mapping | list) else _inline(value)
