"""Recognises the briefings in a conversation."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

BRIEFING_START = "[Planner briefing: read just now for this request, not written by the user."
BRIEFING_END = "[End of briefing]"
_ITEM = re.compile(
    r"\n(?P<capability>[\w.-]+) (?P<arguments>\{.*\}) \((?P<extent>[^()\n]*?)(?:, version (?P<version>\w+))?\)\n"
    r"(?P<fence>`{3,})\n"
)


class Item(NamedTuple):
    capability: str
    arguments: Mapping[str, object]
    whole: bool
    version: str | None

    @property
    def path(self) -> str | None:
        path = self.arguments.get("path")
        return path if isinstance(path, str) else None


class Located(NamedTuple):
    start: int
    end: int
    items: list[Item]


def locate(message: str) -> list[Located]:
    """The briefings in a message. Nothing inside a fence is taken for structure."""
    found: list[Located] = []
    position = 0
    while (start := message.find(BRIEFING_START, position)) >= 0 and (position := message.find("\n", start)) >= 0:
        items = []
        while header := _ITEM.match(message, position):
            end = message.find(f"\n{header['fence']}\n", header.end() - 1)
            if end < 0:
                return found
            items.append(Item(header["capability"], _arguments(header), header["extent"] == "whole", header["version"]))
            position = end + 1 + len(header["fence"])
        if message.startswith(f"\n{BRIEFING_END}", position):
            position += 1 + len(BRIEFING_END)
            found.append(Located(start, position, items))
    return found


def _arguments(header: re.Match[str]) -> Mapping[str, object]:
    try:
        return dict(json.loads(header["arguments"]))
    except ValueError:
        return {}
