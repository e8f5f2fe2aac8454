"""From a model's text to a validated graph."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...planner.capabilities.record import Capability, Effect, Risk
from ...planner.errors import PlanError
from ...planner.graph import Argument, Plan, Task
from ...planner.records import explain
from ...planner.validation import validate

REASON = "planned by a model"
MAX_MISSING = 5
MAX_SHOWN_CHARS = 200
_FENCED = re.compile(r"```(?:json)?\s*+(\{.*\})\s*```", re.DOTALL)
_Id = Annotated[str, Field(coerce_numbers_to_str=True)]


class _Proposed(BaseModel):
    """A task as a model gives it. Any other key is dropped, so a reply cannot bring its own verdict or reason."""

    model_config = ConfigDict(allow_inf_nan=False)

    id: _Id
    capability: str
    arguments: dict[str, Argument] = {}
    effect: Effect = "write"
    needs: tuple[_Id, ...] = ()
    risks: tuple[Risk, ...] = ()


class _Reply(BaseModel):
    tasks: list[_Proposed]
    missing: list[str] = []


def read_reply(text: str, capabilities: Mapping[str, Capability], restore: Callable[[str], str]) -> Plan:
    """The plan in a model's reply, or `PlanError`. `restore` puts back what was masked."""
    answer = text.rpartition("</think>")[2].strip()
    start = answer.find("```")
    fenced = _FENCED.match(answer, start) if start >= 0 and not answer.startswith("{") else None
    try:
        reply = _Reply.model_validate_json(fenced[1] if fenced else answer)
    except ValidationError as error:
        raise PlanError(explain(error)) from error
    missing = tuple(restore(what)[:MAX_SHOWN_CHARS] for what in reply.missing[:MAX_MISSING] if what.strip())
    return validate(Plan(tasks=tuple(_task(task, restore) for task in reply.tasks), missing=missing), capabilities)


def _task(proposed: _Proposed, restore: Callable[[str], str]) -> Task:
    def restored(value: Argument) -> Argument:
        if isinstance(value, list):
            return [restore(item) for item in value]
        return restore(value) if isinstance(value, str) else value

    arguments = {name: restored(value) for name, value in proposed.arguments.items() if value is not None}
    return Task(**{**dict(proposed), "arguments": arguments, "rule_id": "model", "reason": REASON})
