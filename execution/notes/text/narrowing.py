"""Cuts a very long note down to its likely parts, since parsing and ranking all of it would outlast a turn."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

from .withholding import is_sensitive, leaves_a_key_open

MAX_CHARS = 48_000
_BLOCK_CHARS = 3_000
_CONTEXT_CHARS = 600
_CUT = re.compile(r"\n(?=\S)")
_SPACE = re.compile(r"\s")
_HEADING = re.compile(r"^(#{1,6})[ \t].{0,200}$", re.MULTILINE)
_CODE_OR_COMMENT = re.compile(r"^(?:(`{3,}+|~{3,}+).*?(?:^\1|\Z)|<!--.*?(?:-->|\Z))", re.MULTILINE | re.DOTALL)


def narrow(needles: Sequence[str], text: str) -> list[str]:
    """The note's start and the stretches richest in `needles`, each after the headings that were passed over.

    Only a note that was not cut comes back as one part.
    """
    if len(text) <= MAX_CHARS:
        return [text]
    is_literal = _literal_places(text)
    headings = [found for found in _HEADING.finditer(text) if not is_literal(found.start())]
    parts, reached = [], 0
    for start, end in _best_stretches(needles, text):
        if start and (is_literal(start) or _may_continue_a_secret(text, start)):
            # What it belongs to has been passed over, so it can be judged only from the next heading on.
            start = next((heading.start() for heading in headings if start <= heading.start() < end), end)
        trail: dict[int, str] = {}
        for heading in (heading for heading in headings if reached <= heading.start() < start):
            trail = {level: line for level, line in trail.items() if level < len(heading[1])}
            trail[len(heading[1])] = heading[0]
        parts += ["\n".join(trail.values()), text[start:end]] if start else [text[:end]]
        reached = end
    return parts if len(parts) > 1 else [*parts, ""]


def _best_stretches(needles: Sequence[str], text: str) -> list[tuple[int, int]]:
    edges = [0]
    while (start := edges[-1] + _BLOCK_CHARS) < len(text):
        if not (cut := _CUT.search(text, start, start + MAX_CHARS // 4) or _SPACE.search(text, start)):
            break
        edges.append(cut.end())
    spans = list(pairwise([*edges, len(text)]))
    folded = [unicodedata.normalize("NFC", text[start:end]).casefold() for start, end in spans]
    scores = [0.0] * len(spans)
    for needle in needles:
        holding = [number for number, block in enumerate(folded) if needle in block]
        for number in holding:
            scores[number] += 1 / len(holding)
    best = sorted(range(len(spans)), key=lambda number: -scores[number])[: MAX_CHARS // _BLOCK_CHARS // 3]
    # What follows a heading that was asked for belongs to it, and code may have begun a little earlier.
    kept = {0, *(number + offset for number in best for offset in (-1, 0, 1))}
    stretches: list[tuple[int, int]] = []
    for start, end in (span for number, span in enumerate(spans) if number in kept):
        joins = stretches and stretches[-1][1] == start
        stretches.append((stretches.pop()[0] if joins else start, end))
    return stretches


def _literal_places(text: str) -> Callable[[int], bool]:
    """Tells whether a position is in fenced code or a comment."""
    has_any = "```" in text or "~~~" in text or "<!--" in text
    edges = [edge for found in _CODE_OR_COMMENT.finditer(text) for edge in found.span()] if has_any else []
    return lambda position: bisect_right(edges, position) % 2 == 1


def _may_continue_a_secret(text: str, start: int) -> bool:
    """Whether a secret may be named just before a place, or at the start of its paragraph or section."""
    paragraph = max(text.rfind("\n\n", 0, start), 0)
    section = max(text.rfind("\n#", 0, start), 0)
    places = (text[max(place - _CONTEXT_CHARS, 0) : place + _CONTEXT_CHARS] for place in {start, paragraph, section})
    return leaves_a_key_open(text[:start]) or any(map(is_sensitive, places))
