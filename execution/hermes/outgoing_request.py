"""Looks into a request on its way to the provider, in any of Hermes's API modes."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...planner.capabilities.tool_names import capability_of
from ..evidence.briefings import locate
from ..evidence.history import Message, text_of

_MESSAGE_KEYS = ("messages", "input")
# A tool and its purpose on a line or, where room is short, a line of names.
_LISTED = re.compile(r"^- (\w+)(?::|$)|(?<=\):\n)(\w+(?:, \w+)*)$", re.MULTILINE)


def offered_tools(request: Mapping[str, Any]) -> frozenset[str]:
    """The tools that a request offers, with those behind `tool_call` as far as `tool_search` lists them."""
    tools = [*(request.get("tools") or ()), *request.get("toolConfig", {}).get("tools", ())]
    names: list[str] = []
    for schema in (tool.get("function") or tool.get("toolSpec") or tool for tool in tools):
        names.append(schema.get("name") or "")
        if names[-1].endswith("tool_search"):
            listed = _LISTED.findall(schema.get("description") or "")
            names += [name for one, several in listed for name in (one or several).split(", ") if "__" not in name]
    return frozenset(map(plain_name, names))


def plain_name(tool: str) -> str:
    """The tool's name without the prefix that Hermes adds under an Anthropic subscription."""
    return capability_of(tool.removeprefix("mcp__").removeprefix("mcp_"))


def carries(request: Mapping[str, Any], text: str) -> bool:
    messages = (message for key in _MESSAGE_KEYS for message in request.get(key) or ())
    return any(text in text_of(message.get("content")) for message in messages)


def without_unreadable_briefings(
    request: Mapping[str, Any], tool_needed: Callable[[str], str], history: Sequence[Message]
) -> dict[str, Any]:
    """The request without each briefing that its tools could not have read. One that the user pasted stays."""
    tools = offered_tools(request)

    def cleaned(text: str) -> str:
        for found in reversed(locate(text)):
            if not {tool_needed(item.capability) for item in found.items} <= tools:
                briefing = text[found.start : found.end]
                if not any(briefing in text_of(message.get("content")) for message in history):
                    text = text[: found.start].removesuffix("\n\n") + text[found.end :]
        return text

    def filtered(message: Message) -> Message:
        content = message.get("content")
        if message.get("role") != "user" or not content:
            return message
        if isinstance(content, str):
            return {**message, "content": cleaned(content)}
        parts = [{**part, "text": cleaned(part["text"])} if "text" in part else part for part in content]
        return {**message, "content": parts}

    lists = {key: [*map(filtered, request[key])] for key in _MESSAGE_KEYS if isinstance(request.get(key), list)}
    return {**request, **lists}
