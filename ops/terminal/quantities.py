"""Durations and sizes, as people write and read them."""

import re

from ...planner.errors import PlannerError

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_NUMBER = r"(\d{1,15}(?:\.\d+)?|\.\d+)"
_DURATION_PART = re.compile(rf"{_NUMBER} *([a-z]+) *")
_SIZE = re.compile(rf"{_NUMBER} *([kmgt])(?:i?b|i)?")


def parse_duration(text: str) -> float:
    """A duration in seconds. A bare number is refused, since `6` meant as hours would be taken as seconds."""
    written = text.strip().lower()
    parts = _DURATION_PART.findall(written[:100])
    if not parts or any(unit not in _SECONDS for _, unit in parts) or _DURATION_PART.sub("", written):
        raise PlannerError(f"{text!r} is not a duration; give a number and a unit, as in 90s, 45m, 6h, 1h30m or 2d")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def parse_size(text: str) -> int:
    """A size in bytes, in powers of 1,024 as for Docker and systemd."""
    found = _SIZE.fullmatch(text.strip().lower())
    if not found or not float(found[1]):
        raise PlannerError(f"{text!r} is not a size; give a number above zero and a unit, as in 800M or 1.5G")
    return int(float(found[1]) * 1024 ** (1 + "kmgt".index(found[2])))


def duration(seconds: float) -> str:
    """A duration as text, in its two largest units."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    first = next((index for index, (count, _) in enumerate(parts) if count), None)
    return "0s" if first is None else "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)


def size(count: int | None) -> str:
    if count is None:
        return "?"
    return f"{count / 2**30:.1f}G" if count >= 2**30 else f"{count / 2**20:.0f}M"
