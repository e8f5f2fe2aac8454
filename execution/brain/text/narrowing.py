"""Cuts a very long note down to its likely parts, since masking and ranking all of it would outlast a turn."""

import re
from collections.abc import Iterator, Sequence

MAX_CHARS = 48_000
_BLOCK_CHARS = 3_000
# A secret's value may run on over indented lines, or between triple quotes.
_SAFE_CUT = re.compile(r"\n(?=\S)")
_HEADING = re.compile(r"^(#{1,6})[ \t].{0,200}$", re.MULTILINE)


def narrow(needles: Sequence[str], text: str) -> str:
    """The opening and the blocks richest in `needles`, each under its headings. Mask private keys first."""
    if len(text) <= MAX_CHARS:
        return text
    blocks = list(_blocks(text))
    folded = [block.casefold() for block in blocks]
    scores = [0.0] * len(blocks)
    for needle in needles:
        holding = [number for number, block in enumerate(folded) if needle in block]
        for number in holding:
            scores[number] += 1 / len(holding)
    best = sorted(range(len(blocks)), key=lambda number: -scores[number])[: MAX_CHARS // _BLOCK_CHARS // 2]
    # What follows a heading that was asked for belongs to it.
    kept = {0, *best, *(number + 1 for number in best)}
    parts: list[str] = []
    passed_over: dict[int, str] = {}
    for number, block in enumerate(blocks):
        if number in kept:
            parts += [*passed_over.values(), block]
            passed_over = {}
            continue
        for heading in _HEADING.finditer(block) if "# " in block else ():
            passed_over = {level: line for level, line in passed_over.items() if level < len(heading[1])}
            passed_over[len(heading[1])] = heading[0]
        if number - 1 in kept:
            parts.append("[…]")
    return "\n".join(parts)


def _blocks(text: str) -> Iterator[str]:
    start, is_quoted, counted = 0, False, 0
    while cut := _SAFE_CUT.search(text, counted + _BLOCK_CHARS):
        is_quoted ^= bool(text.count('"""', counted, cut.start()) % 2)
        counted = cut.end()
        if not is_quoted or counted - start > MAX_CHARS:
            yield text[start : cut.start()]
            start, is_quoted = counted, False
    yield text[start:]
