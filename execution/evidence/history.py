"""Reads OpenAI-style messages for what the conversation holds. Messages that make no sense are passed over."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..turn.briefing import locate
from ..turn.situation import Message

MAX_MESSAGES = 2_000


class Holding(NamedTuple):
    path: str
    how: Literal["read", "briefed", "written"]
    whole: bool
    turn: int
    """Counted from 1 among the messages given."""
    mark: str
    """Tells this reading of the file from any other."""
    version: str | None = None
    size: int | None = None
    time: float | None = None


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    return content if isinstance(content, str) else ""


def as_sent(message: Message) -> str:
    """A user message as the model gets it, briefing included."""
    return text_of(message.get("api_content") or message.get("content"))


def briefing_chars(history: Sequence[Message]) -> int:
    sent = (as_sent(message) for message in history if message.get("role") == "user")
    return sum(found.end - found.start for text in sent for found in locate(text))


def tool_calls(message: Message) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The id, tool and arguments of each call in an assistant message."""
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, Mapping) and isinstance(function := call.get("function"), Mapping):
            yield str(call.get("id")), str(function.get("name")), _object(function.get("arguments"))


def holdings(history: Sequence[Message]) -> Iterator[Holding]:
    """Oldest first."""
    turn = 0
    pending: dict[str, tuple[str, dict[str, Any]]] = {}
    for message in history:
        if message.get("role") == "user":
            turn += 1
            for item in (item for found in locate(as_sent(message)) for item in found.items):
                if item.capability == "read_file" and item.path:
                    yield Holding(item.path, "briefed", item.whole, turn, item.version or "", item.version)
        elif message.get("role") == "assistant":
            pending = {call: (tool, arguments) for call, tool, arguments in tool_calls(message)}
        elif call := pending.get(str(message.get("tool_call_id"))):
            yield from _from_result(*call, message, turn)


def _from_result(tool: str, arguments: dict[str, Any], message: Message, turn: int) -> Iterator[Holding]:
    if tool not in ("read_file", "write_file", "patch"):
        return
    # Compression leaves a one-line summary in the place of an old result, and that is no object.
    result = _object(text_of(message.get("content")))
    if result.get("error"):
        return
    mark = f"{message.get('tool_call_id')} {hash(json.dumps(arguments))} {hash(str(message.get('content')))}"
    time = message.get("timestamp") if isinstance(message.get("timestamp"), int | float) else None
    for path in _paths(arguments, result):
        if tool != "read_file":
            yield Holding(path, "written", tool == "write_file" and bool(result), turn, mark, time=time)
        elif isinstance(result.get("content"), str):
            whole = not result.get("truncated") and arguments.get("offset") in (None, 0, 1)
            size = result["file_size"] if isinstance(result.get("file_size"), int) else None
            yield Holding(path, "read", whole, turn, mark, size=size, time=time)


def _paths(arguments: dict[str, Any], result: dict[str, Any]) -> list[str]:
    """A patch of several files has no `path`. Its result names them."""
    modified = result.get("files_modified")
    paths = modified if modified and isinstance(modified, list) else [arguments.get("path")]
    return [path for path in paths if isinstance(path, str)]


def _object(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        try:
            # Hermes may append a hint after a tool's JSON.
            value = json.JSONDecoder().raw_decode(value.lstrip())[0]
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}
