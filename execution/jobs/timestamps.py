"""Tells the timestamps that only say when an output was made from those that are part of what it reports.

"Checked at 14:03" is the same news on every run. "Last backup: 03:00" or "expires 2027-03-01" is not, even if its
text never changes: it turns into an alert as time passes.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

SLACK_S = 120
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:s?day|nesday|rsday|urday)?,?\ +"
_TIMESTAMP = re.compile(
    rf"""
    (?<![\d.])(?P<numeric>\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d/\d\d/\d\d)(?!\d|\.\d)
  | (?P<eastern>(?:\d{{4}}\ ?[年년]\ ?)?\d\d?\ ?[月월]\ ?\d\d?\ ?[日일])
  | \b(?:{_WEEKDAY})?(?P<named>{_MONTH}\ +\d\d?(?:st|nd|rd|th)?(?:,?\ \d{{4}})?
        |\d\d?[-/\ ]{_MONTH}(?:[-/\ ]\d{{4}})?|{_MONTH}\ 20\d\d)(?![^\WT]|:\d\d(?!:))
  | (?<![\d.])(?P<compact>20\d\d[01]\d[0-3]\d)(?:[T_-]?(?P<compact_clock>[0-2]\d[0-5]\d(?:[0-5]\d)?))?(?!\d)
  | (?<![\w.])(?P<epoch>(?:1[5-9]|2[01])\d{{8}})(?:\d{{3}}|\d{{9}}|\.\d+)?(?!\w)
  | (?<![\d.:+-])(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::[0-6]\d(?:[.,]\d+)?)?(?![\d]|:\w)
        (?:\ ?(?P<half>[ap])m\b)?(?:\ ?(?P<offset>[+-][01]\d:?[0-5]\d)\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DAYS = re.compile(
    r"""\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week|work|holi|birth)days?|weekends?
    |(?:business|office|working)\ hours|of\ (?:the|each|every)\ (?:month|week|quarter|year)|once\ (?:a|per|every)\ \w+
    |(?:mon|tue|wed|thu|fri|sat|sun)\ ?(?:[-–/,&]|to|and)\ ?(?:mon|tue|wed|thu|fri|sat|sun)\b
    |(?:on|by|after|before|until|from)\ the\ \d\d?(?:st|nd|rd|th)|(?:month|quarter|year)[-\ ]end
    |\d\d?-?(?:го|е)\ числ|раз\ в\ (?:день|сутки|неделю|месяц|квартал|год)
    |понедельник|вторник|сред[ауыеа]м?\b|четверг|пятниц|суббот|воскресень|выходн|будн|числ[оа]\ (?:каждого\ )?месяца)
    |星期|周[一二三四五六日末]|工作日|月[初底末]|요일|주말|평일|월[초말]""",
    re.VERBOSE | re.IGNORECASE,
)
_HOURS = re.compile(r"\b\d\d? ?(?:[ap]m|o'clock)\b|\b(?:at night|midnight|noon|ночью)\b|\d ?[点點]|\d ?시(?!간)", re.I)
_MONTH_NAME = r"""\b(?:january|february|march|april|(?:in|of|from|until|by)\ may|june|july|august|september|october
    |november|december|(?:январ|феврал|апрел|июн|июл|сентябр|октябр|ноябр|декабр)[ьяе]
    |(?:март|август)[ае]?|ма[йяе])\b"""
# Too common in a skill's prose to count there.
_PERIODS = re.compile(
    rf"""{_MONTH_NAME}|\b(?:(?:week|month|quarter|year)ly|overdue|due\b(?!\ to)|deadline|upcoming|tomorrow
    |(?:days?|weeks?|months?)\ (?:before|until|ahead|away|left|after)|remind\w*|anniversar\w+|напомн
    |(?:every|each)\ (?:week|month|quarter|year)|in\ the\ (?:morning|evening)
    |еже(?:недел|месяч|год)|просроч|дедлайн|завтра|по\ (?:утрам|вечерам))
    |提醒|每[周月年]|到期|逾期|明天|매[주월달년]|마감|내일""",
    re.VERBOSE | re.IGNORECASE,
)
# Dates that are too partial to be compared with the clock. "3/4" alone is more often a count.
_PARTIAL_DATE = re.compile(
    rf"""{_MONTH_NAME}|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?<![\d.])20\d\d[-_/](?:W\d\d|0[1-9]|1[0-2])(?!\d)
    |\b(?:due|deadline|until|exp|expir\w+|renew\w*|до|срок)\b[^\d\n]{{0,12}}\d\d?[-/.]\d\d?(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)


class Period(NamedTuple):
    """In which an output was made, in epoch seconds."""

    start: float
    end: float


def has_timestamp(text: str) -> bool:
    return _TIMESTAMP.search(text) is not None


def names_days(instructions: str) -> bool:
    return _DAYS.search(instructions) is not None


def depends_on_calendar(prompt: str) -> bool:
    """Whether the same findings might call for another answer on another day, or at another hour."""
    return any(pattern.search(prompt) for pattern in (_DAYS, _TIMESTAMP, _HOURS, _PERIODS))


def without_present(text: str, made: Period) -> str | None:
    """The text with each timestamp of its own making blanked. None if it holds any other."""
    parts, position = [], 0
    for found in _TIMESTAMP.finditer(text):
        if not _is_present(found, made):
            return None
        parts.append(text[position : found.start()])
        position = found.end()
    rest = "\0".join([*parts, text[position:]])
    return None if _PARTIAL_DATE.search(rest) else rest


def _is_present(found: re.Match[str], made: Period) -> bool:
    if found["epoch"]:
        return made.start - SLACK_S <= int(found["epoch"]) <= made.end + SLACK_S
    zones: list[tzinfo | None] = [None, UTC]
    if offset := found["offset"]:
        size = timedelta(hours=int(offset[1:3]), minutes=int(offset[-2:]))
        zones = [timezone(-size if offset[0] == "-" else size)]
    return any(map(_test_of(found), _minutes(made, zones)))


def _minutes(made: Period, zones: list[tzinfo | None]) -> Iterator[datetime]:
    last = int(min(made.end, made.start + 3600) + SLACK_S)
    for second in range(int(made.start - SLACK_S), last + 1, 30):
        yield from (datetime.fromtimestamp(second, zone) for zone in zones)


def _test_of(found: re.Match[str]) -> Callable[[datetime], bool]:
    if found["hour"]:
        hour = int(found["hour"])
        if half := found["half"]:
            hour = hour % 12 + (12 if half.lower() == "p" else 0)
        return lambda now: (now.hour, now.minute) == (hour, int(found["minute"]))
    if day := found["compact"]:
        written = day + (found["compact_clock"] or "")[:4]
        return lambda now: now.strftime("%Y%m%d%H%M").startswith(written)
    numbers = [int(number) for number in re.findall(r"\d+", found[0])]
    if named := found["named"]:
        month = next(number for number, name in enumerate(_MONTHS, 1) if name in named.lower())
        return lambda now: now.month == month and numbers in ([now.day], [now.day, now.year])
    return lambda now: numbers in _spellings(now)


def _spellings(now: datetime) -> list[list[int]]:
    month_first, day_first = [now.month, now.day], [now.day, now.month]
    with_year = [[*day, year] for day in (month_first, day_first) for year in (now.year, now.year % 100)]
    return [[now.year, *month_first], month_first, *with_year]
