"""Parses a note into its titles, aliases, tags, links and passages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ....planner.language.name_forms import LINK, TAG
from .blocks import Block, blocks_of, prose_and_targets
from .front_matter import split_front_matter
from .paths import has_note_suffix
from .withholding import is_sensitive, judged

PASSAGE_CHARS = 600
MAX_NAME_CHARS = 200
PROPERTIES = ("Properties",)
_GAP = Block("", 0, [])
_END = Block("", 1, [])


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
    """Where text was left out, its section goes on as another with the same headings."""
    text: str | None
    """All of it as it is written, unless something was left out."""

    def passages(self) -> list[Section]:
        """The note's passages in their order, but with the properties last."""
        sections = (*self.sections, Section(PROPERTIES, self.properties))
        passages = []
        for (headings, text), following in pairwise(sections):
            pieces = list(_pieces(text))
            has_subheading = headings in (following.headings[:-1], following.headings)
            if headings and not pieces and not has_subheading:
                pieces = [""]  # A heading with nothing below it may be all that there is to say.
            passages += [Section(headings, piece) for piece in pieces]
        return passages + [Section(PROPERTIES, piece) for piece in _pieces(self.properties)]


def parse(text: str, *later_parts: str, path: str = "") -> Note:
    """Parses a note, and leaves out what may hold a secret. `later_parts` are those of a note that was cut."""
    matter, body = split_front_matter(text)
    if is_sensitive("\n".join([path.replace("_", " "), matter.title])):
        return Note((), (), (), (), "", (), None)
    blocks = [block for part in (body, *later_parts) for block in (*blocks_of(part), _GAP)][:-1]
    hides_properties = is_sensitive(matter.rest)
    verdicts = list(judged(blocks))
    kept = [_GAP._replace(level=block.level) if is_out else block for block, is_out in verdicts]
    found = [each for block in kept for inline in block.inlines for each in prose_and_targets(inline)]
    prose = "\n".join(words for words, _ in found)
    targets = [target.partition("#")[0] for _, targets in found for target in targets if ":" not in target]
    # In a table, the bar before a link's label has a backslash.
    links = [target.rstrip("\\") for target, _ in LINK.findall(f"{'' if hides_properties else matter.text}\n{prose}")]
    is_whole = not (later_parts or any(is_out for _, is_out in verdicts) or is_sensitive(matter.text))
    return Note(
        titles=_names([matter.title, *(title for block in kept[:1] if block.level == 1 for title in block.inlines)]),
        aliases=_names(matter.aliases),
        tags=_names(matter.tags + TAG.findall(prose)),
        links=_names([*links, *filter(has_note_suffix, targets)]),
        properties="" if hides_properties else matter.rest,
        sections=tuple(_sections(kept)),
        text=text if is_whole else None,
    )


def _names(names: list[str]) -> tuple[str, ...]:
    fitting = (name.strip() for name in names if name.strip() and len(name) <= MAX_NAME_CHARS)
    return tuple(name for name in dict.fromkeys(fitting) if not is_sensitive(name))


def _sections(blocks: Sequence[Block]) -> Iterator[Section]:
    trail: dict[int, str] = {}
    texts: list[str] = []
    is_new = True
    for block in (*blocks, _END):
        if block.text and not block.level:
            texts.append(block.text)
            continue
        # A heading whose text was all left out must not pass for one with nothing below it.
        if texts or (is_new and block.level):
            yield Section(tuple(trail.values()), "".join(texts))
        texts, is_new = [], bool(block.text)
        if block.level:
            trail = {above: title for above, title in trail.items() if above < block.level}
        if block.text:
            trail[block.level] = block.inlines[0][:MAX_NAME_CHARS]


def _pieces(text: str) -> Iterator[str]:
    """Cuts a text into passages, at the widest gap that keeps each short: a paragraph, a line, a sentence, a word."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            gaps = (text.rfind(gap, start + PASSAGE_CHARS // 4, end) for gap in ("\n\n", "\n", ". ", "。", " "))
            end = next((gap + 1 for gap in gaps if gap >= 0), end)
        if piece := text[start:end].rstrip():
            # A line keeps its indentation.
            yield piece.lstrip("\n") if text[start - 1 : start] in ("", "\n") else piece.lstrip()
        start = end
