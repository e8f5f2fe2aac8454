"""Sessions and messages as Hermes stores them, whether they come from its database or from an export."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from ...planner.calls import Call
from ...planner.errors import PlannerError
from ...planner.routines.runs import MORE_TOOLS
from ..evidence.history import json_object, text_of

_ENCODED = "\0json:"
AUXILIARY = "auxiliary:"
"""How the source of Hermes's side calls starts, such as those for titles, compression and reviews."""
SUMMARY = "[CONTEXT "
Wanted = Callable[[str], object]
"""Whether to read the session of this id."""


class HistoryError(PlannerError):
    pass


def _content(value: object) -> object:
    text = value.decode() if isinstance(value, bytes) else value
    return json.loads(text.removeprefix(_ENCODED)) if isinstance(text, str) and text.startswith(_ENCODED) else text


def _text(value: object) -> object:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _calls(value: object) -> object:
    return json.loads(value) if value and isinstance(value, str | bytes) else value or []


class Usage(BaseModel):
    """What Hermes recorded that a session used, or one kind of its side calls."""

    id: str
    source: str | None = None
    started_at: float | None = None
    api_call_count: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    estimated_cost_usd: float | None = None
    actual_cost_usd: float | None = None
    prompt_chars: int = 0
    index_chars: int = 0
    """The part of the system prompt that lists the skills."""

    @property
    def sent_tokens(self) -> int:
        return (self.input_tokens or 0) + (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)

    @property
    def tokens(self) -> int:
        return self.sent_tokens + (self.output_tokens or 0)

    @property
    def usd(self) -> float | None:
        """The recorded cost, or None. Hermes records 0 where it knows no price."""
        return self.actual_cost_usd or self.estimated_cost_usd or None


class MessageSize(NamedTuple):
    session: str
    role: str
    time: float | None
    chars: int
    is_summary: bool
    """Compression put it in the place of all before it."""
    is_step: bool
    """A routine's, for which no model was called."""


class SessionRow(Usage):
    model: str | None = None
    cwd: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None = None
    parent_session_id: str | None = None
    system_prompt: Annotated[str | None, BeforeValidator(_text)] = Field(default=None, repr=False)


class _Function(BaseModel):
    name: str = Field(min_length=1)
    arguments: Any = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function


class MessageRow(BaseModel):
    role: Annotated[str, Field(pattern=r"^(?:user|assistant|tool|system|developer|session_meta)$")]
    content: Annotated[str | list[Any] | dict[str, Any] | None, BeforeValidator(_content)] = None
    api_content: Annotated[str | list[Any] | None, BeforeValidator(_content)] = None
    tool_calls: Annotated[list[_ToolCall], BeforeValidator(_calls)] = Field(default_factory=list)
    tool_call_id: str | None = None
    finish_reason: str | None = None
    timestamp: float | None = None
    active: bool | None = True
    compacted: bool | None = False


class Damaged(NamedTuple):
    """Stands in the place of a row that could not be read."""

    place: str
    role: str | None = None


class Session(NamedTuple):
    row: SessionRow
    messages: Iterator[MessageRow | Damaged]


def message_row(raw: object, place: str) -> MessageRow | Damaged:
    try:
        return MessageRow.model_validate(raw)
    except (ValidationError, RecursionError):
        role = raw.get("role") if isinstance(raw, Mapping) else None
        return Damaged(place, role.decode(errors="replace") if isinstance(role, bytes) else str(role))


def calls_in(rows: Sequence[MessageRow]) -> tuple[Call, ...]:
    """The calls of one turn, each with its result."""
    calls = []
    responses = [place for place, row in enumerate(rows) if row.role == "assistant"]
    for round, (place, end) in enumerate(pairwise([*responses, len(rows)]), 1):
        # Some providers use the same ids again in each round.
        results = {row.tool_call_id: text_of(row.content) for row in rows[place:end] if row.role == "tool"}
        for call in rows[place].tool_calls:
            tool = MORE_TOOLS if call.function.name.endswith(MORE_TOOLS) else call.function.name
            calls.append(Call(tool, json_object(call.function.arguments), call.id or "", round, results.get(call.id)))
    return tuple(calls)


def skills_index(system_prompt: str) -> str:
    return system_prompt.partition("<available_skills>")[2].partition("</available_skills>")[0]
