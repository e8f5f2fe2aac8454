"""Looks into a request on its way to the provider, in any of Hermes's API modes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class BriefingFilter:
    """Takes out each briefing that a session with these tools could not have read itself."""

    tools: frozenset[str]
    tool_needed: Callable[[str], str]
    history: Sequence[Message]
    """A briefing that stands in a message's own `content` was pasted by the user, and stays."""

    def request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        filtered = dict(request)
        for key in _MESSAGE_KEYS:
            if isinstance(request.get(key), list):
                filtered[key] = [self._message(message) for message in request[key]]
        return filtered

    def _text(self, text: str) -> str:
        for found in reversed(locate(text)):
            needed = {self.tool_needed(item.capability) for item in found.items}
            if not needed <= self.tools and not self._was_pasted(text[found.start : found.end]):
                text = text[: found.start].removesuffix("\n\n") + text[found.end :]
        return text

    def _message(self, message: Message) -> Message:
        content = message.get("content")
        if message.get("role") != "user" or not content:
            return message
        if isinstance(content, str):
            return {**message, "content": self._text(content)}
        parts = [{**part, "text": self._text(part["text"])} if "text" in part else part for part in content]
        return {**message, "content": parts}

    def _was_pasted(self, briefing: str) -> bool:
        return any(briefing in text_of(message.get("content")) for message in self.history)
