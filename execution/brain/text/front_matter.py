"""A note's title, aliases and tags, picked out of its YAML front matter.

A YAML parser would lose all three over one slip elsewhere, and would take `tags: #home` for a comment.
"""

import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

_MAX_LIST_CHARS = 5_000

_BLOCK = re.compile(r"\s*+---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# A value runs on over indented lines, bullets, comments and a closing bracket.
_PROPERTY = re.compile(
    r"""^["']?(title|alias|tag)(?:e?s)?["']?[ \t]*+:(.*+(?:\n++[ \t#\]-].*+)*+)\n?""", re.MULTILINE | re.IGNORECASE
)
_QUOTED = re.compile(r"""(?<![^\s\[,])(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\n]|'')*+')""")
_COMMENT = re.compile(rf"({_QUOTED.pattern})|(?<!\S)#[ \t].*+")
_BULLET = re.compile(r"^[ \t]*+-(?!\S)(.*+)", re.MULTILINE)
_ITEM = re.compile(rf"{_QUOTED.pattern}|[^\s\[\],][^\n\],]*+")
_FOLDING_MARK = re.compile(r"^[>|][+-]? ")
_TAG = re.compile(r"[^\s#,;，、]+")


class FrontMatter(NamedTuple):
    title: str
    aliases: list[str]
    tags: list[str]
    text: str
    """All of it, as written."""
    rest: str
    """Its other properties."""


def split_front_matter(note: str) -> tuple[FrontMatter, str]:
    """The front matter, which may be empty, and the body."""
    block = _BLOCK.match(note)
    text, body = (block[1] or "", note[block.end() :]) if block else ("", note)
    values: dict[str, list[str]] = defaultdict(list)
    for key, value in _PROPERTY.findall(text):
        values[key.lower()].append(_COMMENT.sub(r"\1", value))
    matter = FrontMatter(
        title=_scalar(values["title"][-1]) if values["title"] else "",
        aliases=[item for value in values["alias"] for item in _items(value)],
        tags=[tag for value in values["tag"] for item in _items(value) for tag in _TAG.findall(item)],
        text=text,
        rest=_PROPERTY.sub("", text),
    )
    return matter, body


def _items(value: str) -> list[str]:
    """A list with bullets, in brackets, or with only commas."""
    return [_scalar(item) for item in _BULLET.findall(value) or _ITEM.findall(value[:_MAX_LIST_CHARS])]


def _scalar(value: str) -> str:
    value = " ".join(value.split())
    if not _QUOTED.fullmatch(value):
        return "" if value in ("null", "~") else _FOLDING_MARK.sub("", value)
    if value.startswith('"'):
        with suppress(ValueError):  # YAML's usual escapes are JSON's.
            return str(json.loads(value)).encode(errors="replace").decode()
    return value[1:-1].replace("''", "'")
