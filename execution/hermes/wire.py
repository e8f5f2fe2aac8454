"""Looks into a request on its way to the provider, in any of Hermes's API modes."""

from collections.abc import Mapping
from typing import Any

from ..briefing import locate

# Every other capability reads files, and so stands or falls with `read_file`.
_OWN_TOOL = {"search_files", "session_search"}


def offered_tools(request: Mapping[str, Any]) -> frozenset[str]:
    tools = [*(request.get("tools") or ()), *request.get("toolConfig", {}).get("tools", ())]
    names = ((tool.get("function") or tool.get("toolSpec") or tool).get("name") or "" for tool in tools)
    # With an Anthropic subscription, Hermes prefixes its own tools' names.
    return frozenset(name.removeprefix("mcp__").removeprefix("mcp_") for name in names)


def without_briefings(request: Mapping[str, Any], tools: frozenset[str]) -> dict[str, Any]:
    """The request less each briefing that a session with these tools could not have read itself."""
    cleaned = dict(request)
    for key in ("messages", "input"):
        if isinstance(request.get(key), list):
            cleaned[key] = [
                {**message, "content": _clean(message["content"], tools)} if message.get("role") == "user" else message
                for message in request[key]
            ]
    return cleaned


def needs_other_tools(text: str, tools: frozenset[str]) -> bool:
    return bool(_clean(text, tools) != text)


def _clean(content: Any, tools: frozenset[str]) -> Any:
    if isinstance(content, list):
        return [{**part, "text": _clean(part["text"], tools)} if "text" in part else part for part in content]
    if isinstance(content, str):
        for found in reversed(locate(content)):
            needed = {item.capability if item.capability in _OWN_TOOL else "read_file" for item in found.items}
            if not needed <= tools:
                content = content[: found.start].removesuffix("\n\n") + content[found.end :]
    return content
