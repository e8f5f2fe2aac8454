"""Rewrites the request of a run in which a routine has woken the model: its steps become text, and unused tools go."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from ...planner.calls import Call
from ...planner.routines.runs import MORE_TOOLS, STEP_ID, is_own
from ..evidence.history import Message, text_of
from ..routines.briefing import steps_briefing
from .api_modes import Request, asked_in, messages_key, result_id, result_key, tool_name, tool_schema
from .outgoing_request import plain_name

_ABOUT_MORE_TOOLS = "Call this if the task needs a tool that is not offered here. You then get all the others: {names}."
_ALL_TOOLS_BACK = "All tools are offered from now on."
_SKILLS_INDEX = re.compile(
    r"^## Skills.*\n(?:(?!## ).*\n)*?<available_skills>\n(?s:.*?)</available_skills>\n*(?:Only proceed without.*\n*)?",
    re.M,
)


def without_steps(request: Request, calls: Sequence[Call], uncovered: str = "") -> Request:
    """Replaces the routine's calls by a briefing. Some providers reject a call that their model did not sign."""
    own = [call for call in calls if is_own(call)]
    asked_for_more = {call.id for call in calls if call.tool.endswith(MORE_TOOLS)}
    if not (own or uncovered or asked_for_more):
        return request

    def kept(part: Message) -> Message | None:
        if (result_id(part) or "").startswith(STEP_ID) or (
            part.get("role") != "user" and any(map(is_own, asked_in(part)))
        ):
            return None
        if result_id(part) in asked_for_more:  # It is no tool of Hermes's, so Hermes has answered with an error.
            return {**part, result_key(part): _ALL_TOOLS_BACK}
        if isinstance(content := part.get("content"), list) and content:
            blocks = [block for block in map(kept, content) if block]
            return {**part, "content": blocks} if blocks else None
        return part

    key = messages_key(request)
    messages = [message for message in map(kept, request[key]) if message]
    first = next(place for place, message in enumerate(messages) if message.get("role") == "user")
    # Some modes put an empty message before each batch of calls.
    while own and len(messages) > first + 1 and _is_empty(messages[first + 1]):
        del messages[first + 1]
    if briefing := "\n\n".join(filter(None, [uncovered, steps_briefing(own)])):
        messages[first] = _with_text(messages[first], briefing, "input_text" if key == "input" else "text")
    return request | {key: messages}


def with_fewer_tools(request: Request, mode: str, needed: Collection[str], calls: Sequence[Call]) -> Request:
    """Leaves out the tools that are not needed, until the model asks for more or calls one that was left out."""
    schemas, needed = request.get("tools") or [], set(map(plain_name, needed))
    kept = [schema for schema in schemas if not tool_name(schema) or plain_name(tool_name(schema)) in needed]
    wants_more = any(plain_name(call.tool) not in needed - {MORE_TOOLS} for call in calls)
    if wants_more or len(kept) == len(schemas):
        return request
    names = sorted({tool_name(schema) for schema in schemas} - set(map(tool_name, kept)))
    prefix = "mcp__" if all(tool_name(schema).startswith("mcp__") for schema in schemas) else ""
    more = tool_schema(mode, prefix + MORE_TOOLS, _ABOUT_MORE_TOOLS.format(names=", ".join(names)[:600]))
    request = request | {"tools": [*kept, more]}
    return request if "skill_view" in needed else _without_skills_index(request)


def _without_skills_index(request: Request) -> Request:
    def cut(content: Any) -> Any:
        if isinstance(content, str):
            return _SKILLS_INDEX.sub("", content, 1)
        blocks = ({**block, "text": cut(block["text"])} if "text" in block else block for block in content)
        return [block for block in blocks if block.get("text") != ""]

    request = request | {key: cut(request[key]) for key in ("system", "instructions") if request.get(key)}
    first, *rest = request[key := messages_key(request)]
    is_system = first.get("role") in ("system", "developer")
    return request | {key: [{**first, "content": cut(first["content"])}, *rest]} if is_system else request


def _with_text(message: Message, text: str, kind: str) -> Message:
    content = message["content"]
    longer = f"{content}\n\n{text}" if isinstance(content, str) else [*content, {"type": kind, "text": text}]
    return {**message, "content": longer}


def _is_empty(message: Message) -> bool:
    return message.get("role") == "assistant" and not (
        any(asked_in(message)) or text_of(message.get("content")).strip()
    )
