"""What a note says about itself, and how it falls into passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from ....planner.note_names import LINK, TAG
from .front_matter import split_front_matter
from .paths import has_note_suffix

PASSAGE_CHARS = 600
MAX_NAME_CHARS = 200
PROPERTIES = ("Properties",)

_HEADING = re.compile(r" {0,3}+(#{1,6})\s++(.++)")
_CLOSING_HASHES = re.compile(r" #++$")
# A sentence above a dividing line is not meant as a heading.
_UNDERLINED = re.compile(r"(\w.{0,79}+)(?<![.!?。])\n(?:(={3,}+)|-{3,}+)[ \t]*+")
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?=[^`]*+$)|~{3,}+)")
# Obsidian writes these where wiki links are switched off.
_MARKDOWN_LINK = re.compile(r"\]\(<?([^()<>:#\n]++)[)>#]")
_CODE = re.compile(r"`[^`\n]*+`")


class Section(NamedTuple):
    headings: tuple[str, ...]
    """Outermost first."""
    text: str


@dataclass(frozen=True)
class Note:
    titles: tuple[str, ...]
    """The front matter's, and the heading that opens the note."""
    aliases: tuple[str, ...]
    tags: tuple[str, ...]
    links: tuple[str, ...]
    properties: str
    """The rest of the front matter."""
    sections: tuple[Section, ...]

    def passages(self) -> list[Section]:
        """In the note's order, but with the properties last."""
        sections = (*self.sections, Section(PROPERTIES, self.properties))
        passages = []
        for (headings, text), following in pairwise(sections):
            pieces = list(_pieces(text))
            has_subheading = following.headings[:-1] == headings
            if headings and not pieces and not has_subheading:
                pieces = [""]  # A heading with nothing below it may be all that there is to say.
            passages += [Section(headings, piece) for piece in pieces]
        return passages + [Section(PROPERTIES, piece) for piece in _pieces(self.properties)]


def parse(text: str) -> Note:
    matter, body = split_front_matter(text)
    sections, prose = _sections(body)
    prose = _CODE.sub("", prose)
    return Note(
        titles=_names([matter.title, _opening_title(body)]),
        aliases=_names(matter.aliases),
        tags=_names(matter.tags + TAG.findall(prose)),
        links=_names(_links(matter.text + prose)),
        properties=matter.rest,
        sections=tuple(sections),
    )


def _names(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip() and len(name) <= MAX_NAME_CHARS))


def _opening_title(body: str) -> str:
    first, second, *_ = f"{body.lstrip()}\n".split("\n", 2)
    heading = _HEADING.match(_underlined_heading([first], second) or first)
    return _text_of(heading) if heading and heading[1] == "#" else ""


def _text_of(heading: re.Match[str]) -> str:
    return _CLOSING_HASHES.sub("", heading[2].rstrip()).rstrip()


def _links(text: str) -> list[str]:
    # In a table, the bar before a link's label has a backslash.
    wiki_links = [target.rstrip("\\") for target, _ in LINK.findall(text)]
    return wiki_links + [unquote(target) for target in _MARKDOWN_LINK.findall(text) if has_note_suffix(target)]


def _sections(body: str) -> tuple[list[Section], str]:
    """The sections, and the text outside fenced code, where a `#` starts neither a heading nor a tag."""
    sections: list[Section] = []
    trail: dict[int, str] = {}
    lines: list[str] = []
    prose: list[str] = []
    fence = ""
    for line in body.split("\n"):
        if marker := _FENCE.match(line):
            if not fence:
                fence = marker[1]
            elif marker[1].startswith(fence):
                fence = ""
        elif not fence:
            prose.append(line)
            if line.startswith(("===", "---")) and (rewritten := _underlined_heading(lines, line)):
                line, lines = rewritten, lines[:-1]
            if heading := _HEADING.match(line):
                sections.append(Section(tuple(trail.values()), "\n".join(lines)))
                level, lines = len(heading[1]), []
                trail = {above: title for above, title in trail.items() if above < level}
                trail[level] = _text_of(heading)[:MAX_NAME_CHARS]
                continue
        lines.append(line)
    return [*sections, Section(tuple(trail.values()), "\n".join(lines))], "\n".join(prose)


def _underlined_heading(above: list[str], line: str) -> str | None:
    """The same heading, written with `#`."""
    is_alone = above and not "".join(above[-2:-1]).strip()
    found = _UNDERLINED.fullmatch(f"{above[-1].rstrip()}\n{line}") if is_alone else None
    return f"{'#' if found[2] else '##'} {found[1]}" if found else None


def _pieces(text: str) -> Iterator[str]:
    """Cut at the widest gap that keeps a piece short: a paragraph, a line, a sentence, a word."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            gaps = (text.rfind(gap, start + PASSAGE_CHARS // 4, end) for gap in ("\n\n", "\n", ". ", "。", " "))
            end = next((gap + 1 for gap in gaps if gap >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
