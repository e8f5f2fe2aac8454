"""Tells whether two results say the same, by reducing each to its shape and the numbers in it."""

import hashlib
import json
import re
from functools import lru_cache
from typing import NamedTuple

from .timestamps import Period, Timestamp, timestamps_in

MAX_NUMBERS = 100
"""A result with more is the same only if each of them is."""
_NUMBER = re.compile(
    r"(?<![\w.])(?:(?<![^\s=:(])-)?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,15}(?:[.,]\d+)?)(?!\d|\.\d)", re.A
)
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_DIGIT = re.compile(r"\d")
# It tells of the model's own repeats, and nothing of the world.
_LOOP_WARNING = re.compile(r"\[Tool loop .*")
_DECODER = json.JSONDecoder()


class Output(NamedTuple):
    """What a tool said, without the JSON around it."""

    text: str
    failure: str = ""
    """Its exit code or its error. Empty if it went well."""
    appended: str = ""
    """What Hermes or a plugin put after it, such as a folder's context file or a warning."""


class Result(NamedTuple):
    shape: str
    """A digest of the text without its numbers, and without the timestamps of its own making."""
    numbers: tuple[float, ...] = ()
    times: tuple[float, ...] = ()
    """The moments of today that its other timestamps may stand for, by the operator's clock."""
    has_date: bool = False
    """Other than today's."""
    template: str = ""
    """The shape without any timestamp, so it is the same at every time of day."""


class _Parsed(NamedTuple):
    template: str
    numbers: tuple[float, ...] = ()
    timestamps: tuple[Timestamp, ...] = ()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=64)
def output_of(tool: str, result: str) -> Output:
    try:
        fields, end = _DECODER.raw_decode(result)
        error, status = fields.get("error"), fields.get("exit_code")
    except (ValueError, AttributeError, RecursionError):  # Plain text, or a result that was too long to keep.
        return Output(result)
    appended = _LOOP_WARNING.sub("", result[end:]).strip()
    if tool == "terminal":
        # Hermes explains grep's status for no match, but also that of a failed `git pull`, as "often normal".
        is_normal = not status or (status == 1 and "not an error" in str(fields.get("exit_code_meaning")))
        failure = str(error or ("" if is_normal else f"exit code {status}"))
        return Output(str(fields.get("output") or ""), failure, appended)
    # Any field of another tool may be the news.
    content = fields.get("content") if tool in ("read_file", "skill_view") else None
    text = content if isinstance(content, str) else json.dumps(fields, ensure_ascii=False, sort_keys=True)
    return Output(text, str(error or ("it failed" if fields.get("success") is False else "")), appended)


def read_result(output: Output, period: Period, is_exact: bool = False) -> Result:
    """Parts an output into its shape, numbers and times. With `is_exact`, the numbers are part of the shape."""
    parsed = _parse(output.text, is_exact)
    others = [(place, stamp) for place, stamp in enumerate(parsed.timestamps) if not stamp.is_present(period)]
    times = [stamp.time_today(period) for _, stamp in others]
    shape = digest(parsed.template, *output[1:], [(place, stamp.meaning) for place, stamp in others])
    today = tuple(time for time in times if time is not None)
    return Result(shape, parsed.numbers, today, None in times, parsed.template)


@lru_cache(maxsize=512)
def numbers_in(text: str) -> list[str]:
    """The numbers in a text, as they are written."""
    return _NUMBER.findall(text)


@lru_cache(maxsize=64)
def _parse(text: str, is_exact: bool) -> _Parsed:
    lines = [_parse_line(line) if _DIGIT.search(line) else _Parsed(line) for line in text.splitlines()]
    numbers = tuple(number for line in lines for number in line.numbers)
    # Columns are padded to fit their numbers.
    template = [" ".join(words) for line in lines if (words := line.template.split())]
    timestamps = tuple(stamp for line in lines for stamp in line.timestamps)
    if is_exact or len(numbers) > MAX_NUMBERS:
        return _Parsed(digest(template, numbers), (), timestamps)
    return _Parsed(digest(template), numbers, timestamps)


@lru_cache(maxsize=1_024)
def _parse_line(line: str) -> _Parsed:
    timestamps = timestamps_in(line)
    for stamp in reversed(timestamps):
        line = f"{line[: stamp.start]}\0{line[stamp.end :]}"
    numbers = (float(_THOUSANDS.sub("", written).replace(",", ".")) for written in _NUMBER.findall(line))
    return _Parsed(_NUMBER.sub("\1", line), tuple(numbers), tuple(timestamps))
