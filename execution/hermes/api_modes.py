"""The three shapes of request and response in which a routine can stand in for the model."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from ...planner.calls import Call
from ..evidence.history import Message, json_object, text_of, tool_calls
from .adapter import ROUTINE_MODEL

Request = dict[str, Any]


def response(mode: str, text: str = "", calls: Sequence[Call] = ()) -> SimpleNamespace:
    """A response in the model's place. It reports no usage, so Hermes counts no model call."""
    return SimpleNamespace(id=ROUTINE_MODEL, model=ROUTINE_MODEL, usage=None, **RESPONSES[mode](text, calls))


def _chat_completion(text: str, calls: Sequence[Call]) -> dict[str, Any]:
    functions = [SimpleNamespace(name=call.tool, arguments=json.dumps(call.arguments)) for call in calls]
    asked = [SimpleNamespace(id=call.id, type="function", function=f) for call, f in zip(calls, functions, strict=True)]
    message = SimpleNamespace(role="assistant", content=text or None, tool_calls=asked or None)
    return {"choices": [SimpleNamespace(index=0, message=message, finish_reason="tool_calls" if calls else "stop")]}


def _anthropic_message(text: str, calls: Sequence[Call]) -> dict[str, Any]:
    uses = [SimpleNamespace(type="tool_use", id=call.id, name=call.tool, input=dict(call.arguments)) for call in calls]
    content = uses or [SimpleNamespace(type="text", text=text)]
    return {"role": "assistant", "content": content, "stop_reason": "tool_use" if calls else "end_turn"}


def _codex_response(text: str, calls: Sequence[Call]) -> dict[str, Any]:
    done = {"status": "completed"}
    items = [
        SimpleNamespace(type="function_call", call_id=c.id, name=c.tool, arguments=json.dumps(c.arguments), **done)
        for c in calls
    ]
    content = [SimpleNamespace(type="output_text", text=text)]
    return {"output": items or [SimpleNamespace(type="message", role="assistant", content=content, **done)], **done}


RESPONSES: Mapping[str, Callable[[str, Sequence[Call]], dict[str, Any]]] = {
    "chat_completions": _chat_completion,
    "anthropic_messages": _anthropic_message,
    "codex_responses": _codex_response,
}


def messages_key(request: Request) -> str:
    return "input" if "input" in request else "messages"


def calls_in(request: Request) -> list[Call]:
    """The calls in a request's messages, with their results."""
    calls: list[Call] = []
    waiting: dict[str, int] = {}
    round, is_asking = 0, False
    for message in request[messages_key(request)]:
        asked = list(asked_in(message))
        round, is_asking = round + (bool(asked) and not is_asking), bool(asked)
        for call in asked:
            waiting[call.id] = len(calls)
            calls.append(call._replace(round=round))
        for part in parts_of(message):
            if (id := result_id(part)) in waiting:
                place = waiting.pop(str(id))
                calls[place] = calls[place]._replace(result=text_of(part.get(result_key(part))))
    return calls


def asked_in(message: Message) -> Iterator[Call]:
    yield from tool_calls(message)
    for part in parts_of(message):
        if part.get("type") in ("function_call", "tool_use"):
            arguments = json_object(part.get("arguments") or part.get("input"))
            yield Call(part["name"], arguments, part.get("call_id") or part["id"])


def parts_of(message: Message) -> list[Message]:
    """The message and its blocks. Depending on the API, a call or a result is either a message or a block."""
    content = message.get("content")
    return (
        [message, *(part for part in content if isinstance(part, Mapping))] if isinstance(content, list) else [message]
    )


def result_id(part: Message) -> str | None:
    """The id of the call that it answers, if it is a result."""
    is_output = part.get("type") == "function_call_output"
    return part.get("call_id") if is_output else part.get("tool_call_id") or part.get("tool_use_id")


def result_key(part: Message) -> str:
    return "output" if part.get("type") == "function_call_output" else "content"


def tool_name(schema: Mapping[str, Any]) -> str:
    return str((schema.get("function") or schema).get("name") or "")


def tool_schema(mode: str, name: str, description: str) -> dict[str, Any]:
    """The schema of a tool that takes no arguments."""
    named, parameters = {"name": name, "description": description}, {"type": "object", "properties": {}}
    if mode == "anthropic_messages":
        return named | {"input_schema": parameters}
    function = named | {"parameters": parameters}
    return {"type": "function", **(function if mode == "codex_responses" else {"function": function})}
