"""What a note says about itself, and how it falls into passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ....planner.note_names import LINK, TAG

PASSAGE_CHARS = 600
MAX_NAME_CHARS = 200
PROPERTIES = ("Properties",)

_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_PROPERTY = re.compile(
    r"^(title|alias(?:es)?|tags?)[ \t]*+:(.*+(?:\n++(?:[ \t]|- ).*+)*+)\n?", re.MULTILINE | re.IGNORECASE
)
_ITEM = re.compile(r"""[\s\[]*+(?:- ++)?(?:"([^"\n]*+)"|'((?:[^'\n]|'')*+)'|([^,\n\]]++))""")
_BULLET = re.compile(r"^[ \t]*+- ++(.++)", re.MULTILINE)
_HEADING = re.compile(r"(#{1,6})[ \t]++(.++)")
# A sentence above a dividing line is not meant as a heading.
_UNDERLINED = re.compile(r"(\w.{0,79}+)(?<![.!?。])\n(?:(={3,}+)|-{3,}+)[ \t]*+")
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?=[^`]*+$)|~{3,}+)")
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
            # A heading with nothing below it may be all that there is to say.
            stands_alone = headings and following.headings[:-1] != headings
            passages += [Section(headings, piece) for piece in list(_pieces(text)) or ([""] if stands_alone else [])]
        return passages + [Section(PROPERTIES, piece) for piece in _pieces(self.properties)]


def parse(text: str) -> Note:
    front = _FRONT_MATTER.match(text)
    matter, body = (front[1] or "", text[front.end() :]) if front else ("", text)
    # Three keys are picked out line by line: a YAML parser would lose them all over one slip elsewhere.
    declared = {key.lower()[:2]: value for key, value in _PROPERTY.findall(matter)}
    sections, prose = _sections(body)
    prose = _CODE.sub("", prose)
    first, second, *_ = f"{body.lstrip()}\n".split("\n", 2)
    opening = _HEADING.match(_underlined_heading([first], second) or first)
    titles = [_unquoted(declared.get("ti", "")), _title(opening[2]) if opening and opening[1] == "#" else ""]
    tags = [tag.lstrip("#") for item in _items(declared.get("ta", "")) for tag in item.split()]
    return Note(
        titles=_names(titles),
        aliases=_names(_items(declared.get("al", ""))),
        tags=_names(tags + TAG.findall(prose)),
        links=_names([target.rstrip("\\") for target, _ in LINK.findall(matter + prose)]),
        properties=_PROPERTY.sub("", matter),
        sections=tuple(sections),
    )


def _names(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip() and len(name) <= MAX_NAME_CHARS))


def _unquoted(value: str) -> str:
    return " ".join(value.split()).removeprefix(">- ").strip("\"'")


def _items(value: str) -> list[str]:
    if bullets := _BULLET.findall(value):
        return [_unquoted(bullet) for bullet in bullets]
    items = (double or single.replace("''", "'") or bare for double, single, bare in _ITEM.findall(value[:5000]))
    return [item for item in items if item.strip() not in ("null", "~")]


def _title(heading: str) -> str:
    return heading.strip().rstrip("#").strip() if heading.rstrip().rstrip("#").endswith(" ") else heading.strip()


def _sections(body: str) -> tuple[list[Section], str]:
    """The sections, and the text outside fenced code, where a `#` starts neither a heading nor a tag."""
    sections: list[Section] = []
    trail: dict[int, str] = {}
    lines: list[str] = []
    prose: list[str] = []
    fence = ""
    for line in body.split("\n"):
        if marker := _FENCE.match(line):
            fence = ("" if marker[1].startswith(fence) else fence) if fence else marker[1]
        elif not fence:
            prose.append(line)
            if line.startswith(("===", "---")) and (rewritten := _underlined_heading(lines, line)):
                line, lines = rewritten, lines[:-1]
            if heading := _HEADING.match(line):
                sections.append(Section(tuple(trail.values()), "\n".join(lines)))
                level, lines = len(heading[1]), []
                trail = {above: title for above, title in trail.items() if above < level}
                trail[level] = _title(heading[2])[:MAX_NAME_CHARS]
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
