"""A Markdown text as the blocks that markdown-it finds in it, each with its own lines unchanged."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Text from a web page or an East Asian keyboard has other spaces after a heading's marks.
_WIDE_SPACE = re.compile(r"(?<=#)[\u00a0\u3000]")
# A sentence above a dividing line is not meant as a heading.
_UNDERLINED_TITLE = re.compile(r"\w.{0,79}+(?<![.!?。])")
_INLINE_SYNTAX = re.compile(r"[`<]|\]\(")
_MAX_INLINE_CHARS = 20_000


class Block(NamedTuple):
    """A heading, a paragraph, a table, a piece of code, or an item of a list with all that is below it."""

    text: str
    """With the blank lines after it."""
    level: int
    """Of a heading, or 0."""
    inlines: list[str]
    """Its headings and paragraphs without their marks. Code and HTML blocks have none."""
    continues_a_list: bool = False


@cache
def parser() -> "MarkdownIt":
    """The Markdown parser. It is loaded on first use, since a turn itself asks only the index."""
    from markdown_it import MarkdownIt

    # Without these rules `[[a_b_c]]` stays one text, and an escaped `\#` stays apart.
    return MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "text_join", "emphasis"])


def blocks_of(text: str) -> list[Block]:
    starts: list[tuple[int, int, list[str], bool]] = [(0, 0, [], False)]
    tokens = parser().parse(_WIDE_SPACE.sub(" ", text))
    for token, following in pairwise([*tokens, *tokens[-1:]]):
        if token.type == "inline":
            starts[-1][2].append(token.content)
        elif token.map and token.level == 0:
            is_title = token.markup.startswith("#") or _UNDERLINED_TITLE.fullmatch(following.content)
            level = int(token.tag[1]) if token.type == "heading_open" and is_title else 0
            starts.append((token.map[0], level, [], False))
        elif token.map and token.level == 1 and token.type == "list_item_open" and token.map[0] > starts[-1][0]:
            starts.append((token.map[0], 0, [], True))
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    ends = [*(start for start, *_ in starts[1:]), len(lines)]
    found = (Block("".join(lines[start[0] : end]), *start[1:]) for start, end in zip(starts, ends, strict=True))
    return [block for block in found if block.text.strip()]


def prose_and_targets(inline: str) -> Iterator[tuple[str, list[str]]]:
    """A paragraph's words without code and HTML, and where its links lead. Nothing, if it has no tag or link."""
    if "#" not in inline and "[" not in inline:
        return
    if not _INLINE_SYNTAX.search(inline):  # Most paragraphs have none, and parsing is slow.
        yield inline, []
        return
    for start in range(0, len(inline), _MAX_INLINE_CHARS):
        tokens = parser().inline.parse(inline[start : start + _MAX_INLINE_CHARS], parser(), {}, [])
        # What an escape or an entity stands for starts no tag, so it stays as it was written.
        prose = "".join({"text": token.content, "text_special": token.markup}.get(token.type, "\n") for token in tokens)
        yield prose, [unquote(str(token.attrs["href"])) for token in tokens if token.type == "link_open"]
