"""Which lines of a file a clause asks for."""

import re
from collections.abc import Iterator

from ..intent import roles
from ..prefetch.workspace import DOCUMENTS, extension
from .clause import Clause, Lines, Name
from .name_forms import is_log

_LINE = r"(\d,\d{3}|\d{1,7})"
_TO = r" ?(?:[-–—~]|\.\.|[^\W\d]{2,7}) ?L?"
_AFTER_THE_WORD = re.compile(rf" ?[#L]?{_LINE}(?:{_TO}{_LINE})?")
# "Lines with 400 or 500" and "lines from 2023 to 2024" are picked by what they hold.
_AFTER_A_PREPOSITION = re.compile(rf" (?:from|between|со?|от) (?!(?:19|20)\d\d\b){_LINE}{_TO}{_LINE}")
_BEFORE_THE_WORD = re.compile(r"(\d{1,7})(?: ?(?:[-–~]|\w{2,5}) ?(?<!\d)(\d{1,7}))? ?$")
# Chinese 行 is too often in other words to be a term. Without 第 or a name before it, it may measure the answer.
_MARKED = re.compile(
    r"(?<![A-Za-z\d])L(\d{2,7}|\d(?=[-–]))(?: ?(?:[-–—~:]|\.\.|[a-z]{2,7}) ?L?(\d{1,7}))?(?![\dA-Za-z])"
    r"|(?:第|(?<=[A-Za-z`])(?: ?的)?) ?(\d{1,7}) ?行? ?(?:[-–—~～到至]|\.\.) ?第? ?(\d{1,7}) ?行"
    r"|第 ?(\d{1,7}) ?行|前 ?(?P<count>\d{1,7}) ?行"
)
_BARE = re.compile(r"[\"'`]?[,:]? [(\[]?(\d{1,7}) ?(?:\.\.|([-–—~])) ?(\d{1,7})(?![-/:.]?\d|[A-Za-z%])")
# Two lines that are named further apart are two places, and not the ends of a range.
_MAX_JOINED_LINES = 200


def lines_wanted(clause: Clause, name: Name) -> Lines | None:
    """The first and last line wanted of one of the clause's files."""
    if name.lines or not (said := list(_called(clause)) or list(_marked(clause))):
        return name.lines or _bare(clause, name)
    files = [file for file in roles.files(clause) if not file.lines]
    # "Lines 1-9 of a.md and lines 20-30 of b.md"
    if len(said) == len(files) > 1 and any(said[0][0] < file.span[0] < said[1][0] for file in files):
        return said[files.index(name)][1]
    # In "compare line 9 of a.md with b.md", b.md plays another part.
    at, (first, last) = said[0]
    if clause.role(name) != clause.role(min(files, key=lambda file: min(abs(edge - at) for edge in file.span))):
        return None
    following = said[1][1][0] if last is None and said[1:] else first
    return first, following if 0 < following - first < _MAX_JOINED_LINES else last


def _called(clause: Clause) -> Iterator[tuple[int, Lines]]:
    """Lines that are called so, each with its place: "line 40", "lines 10 to 20", "the first 5 lines"."""
    for cue in clause.having("line"):
        before = _BEFORE_THE_WORD.search(clause.request, max(cue.start - 24, 0), cue.start)
        after = _AFTER_THE_WORD.match(clause.request, cue.end)
        after = after or (_AFTER_A_PREPOSITION.match(clause.request, cue.end) if clause.asks else None)
        if before and clause.has("first"):
            yield cue.start, (1, int(before[1]))
        elif (found := before if cue.trails else after) and not clause.has("less"):
            yield cue.start, _numbers(found)


def _marked(clause: Clause) -> Iterator[tuple[int, Lines]]:
    """Lines that a mark shows to be such: "L10-L20", "第10到20行", "前5行"."""
    for found in _MARKED.finditer(clause.request, *clause.span):
        if not clause.is_in_a_name(found.start()):
            yield found.start(), (1, int(found["count"])) if found["count"] else _numbers(found)


def _numbers(found: re.Match[str]) -> Lines:
    first, *last = sorted(int(number.replace(",", "")) for number in found.groups() if number)
    return first, last[0] if last else None


def _bare(clause: Clause, name: Name) -> Lines | None:
    """A range right after the name, as in "big.py 700..720". A small file is given whole anyway."""
    found = _BARE.match(clause.request, name.span[1])
    if not found or not name.entry or name.entry.size <= roles.SMALL_FILE_BYTES:
        return None
    first, last = int(found[1]), int(found[3])
    # After a document or a log, the numbers may as well be years, days or hours.
    is_data = extension(name.entry.path) in DOCUMENTS or is_log(name.entry.path)
    may_be_a_time = is_data and (1900 <= first < 2100 or (found[2] and last <= 31))
    # "10-20 seconds" and "3-5 sentences" are amounts.
    is_counted = found[2] and any(0 <= word.start - found.end() <= 1 for word in clause.other_words)
    is_measured = is_counted or ((unit := clause.after(found.end())) and unit.means("seconds", "bytes", "line"))
    return None if may_be_a_time or is_measured or last <= first else (first, last)
