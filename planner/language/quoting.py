"""Tells the user's own words from what they pasted or quoted."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

Span = tuple[int, int]

BLANK = "\ufffc"
"""Stands for each character of a name or a quotation while the words around it are read."""

# What is asked of a long text stands before it or after it.
HEAD_CHARS = 4_000
TAIL_CHARS = 2_000
# A punctuation mark or line break may open a name or a sentence, which takes time. Prose has far fewer than this.
HEAD_MARKS = 600
TAIL_MARKS = 300

FILE_ADDRESS = re.compile(r"""(?<![\w@])file:(?://(?:localhost)?)?(?P<path>/(?!/)[^\s<>"`?#\ufffc]*+)""", re.IGNORECASE)
_ESCAPES = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_MARK = re.compile(r"[^\w ]|_")
_FENCE = re.compile(r"`{3,}|~{3,}")
_PASTED_LINE = re.compile(r'\s{0,8}>|\s{0,8}File "|\s{1,8}at \S{1,300}(?: \(|\(|:\d)|Traceback \(most recent')
_ERROR_LINE = re.compile(r"[\w.]{0,80}(?:Error|Exception|Warning)\b")
_FRAME = re.compile(
    r'File "([^"\n]{1,300})", line (\d{1,7})'
    r"|^[ \t>]{0,12}(?:at (?:[^\n()]{0,200}\()?|--> )?((?:file://)?[^\s():]{1,300}\.[A-Za-z]{1,5})[:(](\d{1,7})[:,)\s]",
    re.MULTILINE,
)
_QUOTE = re.compile(
    r'"([^"\n]{1,400})"|“([^”\n]{1,400})”|«([^»\n]{1,400})»|「([^」\n]{1,400})」|‘([^’\n]{1,400})’'
    r"|`([^`'\s]{1,200})'(?![\w`])|`([^`\n]{1,400})`"
    r"|(?<![A-Za-z0-9])'((?:[^'\n]|(?<=[a-z])'(?=[a-z])){1,400})'(?![A-Za-z0-9])"
)


class Frame(NamedTuple):
    path: str
    line: int


def without_pasted(text: str) -> str:
    return without_the_middle(own_lines(text))


@lru_cache(maxsize=2)  # The evidence and each strategy ask about the same text.
def own_lines(text: str) -> str:
    """The text in composed form, without code fences, `>` quotes and tracebacks."""
    kept = []
    fence = ""
    in_traceback = False
    for line in unicodedata.normalize("NFC", text).lstrip("\ufeff").splitlines():
        if not line:
            in_traceback = in_traceback and bool(fence)
            continue
        if fence or _FENCE.search(line):
            line, fence = _outside_fences(line, fence)
        elif _PASTED_LINE.match(line):
            line, in_traceback = "", not line.lstrip().startswith(">")
        elif (start := line.find("Traceback (most recent")) >= 0:
            line, in_traceback = line[:start], True
        elif in_traceback:
            in_traceback = line[:1].isspace()
            line = "" if in_traceback or _ERROR_LINE.match(line) else line
        kept.append(" ".join(line.split()))
    return "\n".join(filter(None, kept))


def without_the_middle(words: str) -> str:
    head = _reach(words[:HEAD_CHARS], HEAD_MARKS)
    tail = _reach(words[head:][-TAIL_CHARS:][::-1], TAIL_MARKS)
    return words if head + tail == len(words) else f"{words[:head]}\n{words[len(words) - tail :]}"


def _reach(text: str, marks: int) -> int:
    """The length of the longest start of the text that has no more than so many marks."""
    one_too_many = next(islice(_MARK.finditer(text), marks, None), None)
    return one_too_many.start() if one_too_many else len(text)


def _outside_fences(line: str, fence: str) -> tuple[str, str]:
    """The line's part outside any fence, and the fence that is still open after it."""
    outside = []
    position = 0
    for mark in _FENCE.finditer(line):
        if not fence:
            outside.append(line[position : mark.start()])
            fence = mark[0]
        elif mark[0].startswith(fence):
            fence, position = "", mark.end()
    return " ".join(outside if fence else [*outside, line[position:]]), fence


def frames(text: str) -> list[Frame]:
    """The places that a traceback or a compiler's message names, innermost first."""
    found = list(_FRAME.finditer(text))
    python = [Frame(match[1], int(match[2])) for match in reversed(found) if match[1]]
    return python + [Frame(local_path(match[3]), int(match[4])) for match in found if match[3]]


def local_path(text: str) -> str:
    """The path that a `file:` address stands for. Any other text stays as it is."""
    if not (address := FILE_ADDRESS.match(text)):
        return text
    path = text[address.start("path") :]
    return _ESCAPES.sub(lambda run: bytes.fromhex(run[0].replace("%", "")).decode(errors="replace"), path)


def quotations(words: str) -> list[Span]:
    """What stands between quotation marks or backticks, unless that is the whole request."""
    spans = [match.span(match.lastindex or 0) for match in _QUOTE.finditer(words)]
    return [] if spans == [(1, len(words) - 1)] and " " in words else spans


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def blank(words: str, spans: Iterable[Span]) -> str:
    pieces: list[str] = []
    reached = 0
    for start, end in sorted(spans):
        if end > (start := max(start, reached)):
            pieces += words[reached:start], BLANK * (end - start)
            reached = end
    return "".join(pieces) + words[reached:]
