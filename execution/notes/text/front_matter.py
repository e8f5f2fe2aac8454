"""A note's title, aliases and tags, from its YAML front matter.

Each of the three is parsed alone, so a slip elsewhere does not lose them.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

_MAX_VALUE_CHARS = 2_000

_BLOCK = re.compile(r"\s*+---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# A value runs on over indented lines, bullets, comments and a closing bracket.
_PROPERTY = re.compile(
    r"""^["']?(title|alias|tag)(?:e?s)?["']?[ \t]*+:(.*+(?:\n++[ \t#\]-].*+)*+)\n?""", re.MULTILINE | re.IGNORECASE
)
# To YAML `tags: #home` is a comment, and to whoever wrote it a tag.
_HASH_OF_A_TAG = re.compile(r"(?<=[^\n])#(?=\S)")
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
    for spelled, value in _PROPERTY.findall(text):
        key, value = spelled.lower(), value[:_MAX_VALUE_CHARS].replace("\t", " ")
        value = _HASH_OF_A_TAG.sub("", value) if key == "tag" else value
        values[key] += _strings(value, is_list=key != "title")
    matter = FrontMatter(
        title="".join(values["title"][-1:]),
        aliases=values["alias"],
        tags=[tag for item in values["tag"] for tag in _TAG.findall(item)],
        text=text,
        rest=_PROPERTY.sub("", text),
    )
    return matter, body


@lru_cache(maxsize=1024)  # Many notes have the same tags.
def _strings(value: str, is_list: bool) -> list[str]:
    """The items of a value as they are spelled, so 007 stays text. What is no YAML is taken as it stands."""
    from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
    from ruamel.yaml.error import YAMLError

    if is_list and not value.lstrip().startswith(("[", "-", "#")) and "," in value:
        value = f"[{value}\n]"  # Only commas.
    try:
        node = YAML(typ="safe").compose(f"key: {value}".encode(errors="replace")).value[0][1]
    except (YAMLError, RecursionError):
        node = MappingNode("", [])
    items = node.value if isinstance(node, SequenceNode) else [node]
    if not all(isinstance(item, ScalarNode) for item in items):
        lines = (line.strip().removeprefix("- ") for line in value.strip().split("\n")[: None if is_list else 1])
        return [item.strip(" []\"'") for line in lines for item in line.split(",")] if is_list else list(lines)
    return [" ".join(item.value.split()) for item in items if not item.tag.endswith(":null")]
