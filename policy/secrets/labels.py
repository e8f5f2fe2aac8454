"""Judges headings, column headers and other labels as the names in assignments are judged."""

import re
from collections.abc import Iterator

from .assignments import Certainty, certainty

_HEADING = re.compile(r"#{1,6}[ \t]")
_BULLET = re.compile(r"(?:[-*+]|\d++[.)])[ \t]")
_CELL_BREAK = re.compile(r"[|,;:\t]|[ ]{2}|[ ][-–—][ ]")
_SUBJECT = re.compile(r"(?<![\w-])((?:[\w-]++[ ])?[\w-]++)[ ](?:is|was)\b")
# What a label may have around its name: "The token (staging)", "Token for the bot".
_AROUND = re.compile(r"^\W*+(?:the|an?)[ ]|[ ]?\([^()]*+\)|[ ](?:for|of)[ ].*", re.IGNORECASE)
_MAY_NAME_ONE = re.compile(r"secret|token|pass|pwd|key|credential", re.IGNORECASE)
_MAX_LABEL_CHARS = 200
_MAX_CELL_WORDS = 3


def label_certainties(text: str) -> set[Certainty | None]:
    lines = (line.strip() for line in text.splitlines() if _MAY_NAME_ONE.search(line))
    return {certainty(label) for line in lines for label in _labels(line)}


def _labels(line: str) -> Iterator[str]:
    yield from map(_bare, _SUBJECT.findall(line))
    if _HEADING.match(line):
        # A heading names what follows it in the plural too. A column of `tokens` only counts them.
        yield from (re.sub("(?<!s)s$", "", _bare(part)) for part in _CELL_BREAK.split(line))
        return
    cells = _CELL_BREAK.split(line)
    is_prose = line.endswith((".", "!", "?")) or (len(cells) == 1 and _BULLET.match(line))
    for cell in map(_bare, cells[: len(cells) > 1] if is_prose else cells):
        if len(cell.lstrip("-*+ ").split()) <= _MAX_CELL_WORDS:
            yield cell


def _bare(label: str) -> str:
    return _AROUND.sub("", label[:_MAX_LABEL_CHARS].strip())
