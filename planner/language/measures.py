"""Ages, sizes, counts and line numbers."""

import re

from ..graph import Argument
from .step import Step
from .vocabulary import Cue

_NUMBER_BEFORE = re.compile(r"(?<![\d.])(\d{1,7}(?:\.\d{1,3})?)(?:\*(\d{1,3}))?[ -]?$")
_LINE = r"(\d,\d{3}|\d{1,7})"
_LINES_AFTER = re.compile(rf" ?[#L]?{_LINE}(?: ?(?:[-–—~]|\.\.|[^\W\d]{{2,7}}) ?L?{_LINE})?")
_MARKED_LINES = re.compile(
    r"(?<![A-Za-z\d])L(\d{2,7}|\d(?=[-–]))(?: ?(?:[-–—~:]|\.\.|[a-z]{2,7}) ?L?(\d{1,7}))?(?![\dA-Za-z])"
)
_LINES_BEFORE = re.compile(r"(\d{1,7})(?: ?(?:[-–~]|\w{2,5}) ?(?<!\d)(\d{1,7}))? ?$")
_COUNT = re.compile(r"(?<![\w.*-])\d{1,3}(?![\d.*A-Za-z])")
_NEARBY_CHARS = 32
# Two lines that are named further apart are two places, and not the ends of a range.
_MAX_JOINED_LINES = 200


def limits(step: Step) -> dict[str, Argument]:
    """The arguments of `search_files` for each age and size in the step."""
    found: dict[str, Argument] = {}
    for cue in step.having("period"):
        found["older_than_s" if _wants_more(step, cue) else "newer_than_s"] = cue.amount
    for cue in step.having("seconds", "bytes"):
        number = _number(step, cue)
        is_open = _comparison(step, cue) is None
        if cue.means("bytes") and number is not None:
            found["min_bytes" if is_open or _wants_more(step, cue) else "max_bytes"] = int(number * cue.amount)
        elif cue.means("seconds") and (number is not None or not is_open):
            # Three days ago lasts until four days have passed.
            units = (number or 1) + (is_open and step.has("ago"))
            found["older_than_s" if _wants_more(step, cue) else "newer_than_s"] = int(units * cue.amount)
    return found


def _number(step: Step, unit: Cue) -> float | None:
    if digits := _NUMBER_BEFORE.search(step.request, max(unit.start - 18, 0), unit.start):
        return float(digits[1]) * int(digits[2] or 1)
    word = step.before(unit.start)
    if word and word.means("the") and unit.means("seconds") and step.has("not"):
        return 1  # "Not touched in a year"
    return word.amount if word and word.means("number") else None


def _comparison(step: Step, unit: Cue) -> Cue | None:
    following = step.after(unit.end)
    if following and following.means("more", "less") and following.verb_position != "first":
        return following
    earlier = [cue for cue in step.having("more", "less") if 0 <= unit.start - cue.end < _NEARBY_CHARS]
    return earlier[-1] if earlier else None


def _wants_more(step: Step, unit: Cue) -> bool:
    comparison = _comparison(step, unit)
    if comparison and comparison.means("more"):
        return True
    # "Not changed in the last week" is older than a week.
    return not unit.means("bytes") and any(
        abs(unit.start - cue.end) < _NEARBY_CHARS * 1.5 for cue in step.having("not")
    )


def how_many(step: Step) -> int | None:
    """As in "the five largest files"."""
    counts = [(match.end(), int(match[0])) for match in _COUNT.finditer(step.request, *step.span)]
    counts += [(cue.end, cue.amount) for cue in step.having("number")]
    for end, count in counts:
        unit = step.after(end)
        if 0 < count <= 500 and not (unit and unit.means("seconds", "bytes")):
            return count
    return None


def lines(step: Step) -> tuple[int, int | None] | None:
    """As in "line 40", "lines 10 to 20", "line 10 to line 20", "L10-L20" and "the first 5 lines"."""
    numbers: list[int] = []
    for cue in step.having("line"):
        before = _LINES_BEFORE.search(step.request, max(cue.start - 24, 0), cue.start)
        if before and step.has("first"):
            return 1, int(before[1])
        match = before if cue.trails else _LINES_AFTER.match(step.request, cue.end)
        if match and not step.has("less"):
            given = sorted(int(number.replace(",", "")) for number in match.groups() if number)
            if given[1:] and not numbers:
                return given[0], given[1]
            numbers += given
    if numbers:
        is_a_range = numbers[1:] and 0 < numbers[1] - numbers[0] < _MAX_JOINED_LINES
        return numbers[0], numbers[1] if is_a_range else None
    if marked := _MARKED_LINES.search(step.request, *step.span):
        is_in_a_name = any(name.span[0] <= marked.start() < name.span[1] for name in step.names)
        return None if is_in_a_name else (int(marked[1]), int(marked[2]) if marked[2] else None)
    return None
