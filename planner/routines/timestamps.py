"""Tells the timestamps that only say when an output was made from those that are part of what it reports.

"Checked at 14:03" is the same news on every run. "Last backup: 03:00" or "expires 2027-03-01" is not, even if its
text never changes: it turns into an alert as time passes.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

SLACK_S = 120
_LONGEST_RUN_S = 3_600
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
# Days of the week are left out, since every guard already asks for evidence from this hour of the week.
_CALENDAR = re.compile(
    r"""\b(?:january|february|march|april|(?:in|of|from|until|by)\ may|june|july|august|september|october|november
    |december|(?:holi|birth)day|of\ (?:the|each|every)\ (?:month|quarter|year)|(?:month|quarter|year)(?:ly|[-\ ]end)
    |the\ \d\d?(?:st|nd|rd|th)\b|overdue|due\b(?!\ to)|deadline|upcoming|tomorrow|remind|anniversar
    |(?:de|del|do|du|cada|chaque|ogni)\ (?:m[eê]s|mois|mese)\b|mensu|mensa[li]\b|monat|vencimi?ento|échéance|fällig
    |recu[eé]rd|lembre|rappel|erinner|mañana|amanhã|demain
    |январ|феврал|март|апрел|ма[йяе]\b|июн|июл|август|сентябр|октябр|ноябр|декабр|числ[оа]\b|праздник|просроч|дедлайн
    |завтра|напомн|ежемесяч)|提醒|每[月年]|月[初底末]|到期|逾期|明天|节日|매[월달년]|월[초말]|마감|내일|공휴일""",
    re.VERBOSE | re.IGNORECASE,
)


class Period(NamedTuple):
    """When a run took place, in epoch seconds."""

    start: float
    end: float
    offset: int = 0
    """How many seconds the operator's clock is ahead of UTC."""

    @property
    def local(self) -> float:
        """The start by the operator's clock, so that its hour and its day are plain divisions."""
        return self.start + self.offset

    @property
    def today(self) -> datetime:
        return datetime.fromtimestamp(self.local, UTC)


class Timestamp(NamedTuple):
    start: int
    end: int
    meaning: tuple[object, ...]
    """Its kind and its numbers, as `_spellings` gives them for a moment."""
    offset: int | None = None

    def is_present(self, period: Period) -> bool:
        offsets = (period.offset, 0) if self.offset is None else (self.offset,)
        first, last = period.start - SLACK_S, min(period.end, period.start + _LONGEST_RUN_S) + SLACK_S
        if self.meaning[0] == "epoch":
            return first <= int(str(self.meaning[1])) <= last
        return self.meaning in _present(int(first // 60), int(last // 60), offsets)

    def time_today(self, period: Period) -> float | None:
        """The moment of today that it may stand for, by the operator's clock. None for a date."""
        midnight = period.local // 86_400 * 86_400
        match self.meaning:
            case ("clock", int(hour), int(minute)):
                shift = 0 if self.offset is None else period.offset - self.offset
                return midnight + (hour * 3_600 + minute * 60 + shift) % 86_400
            case ("epoch", int(seconds)) if 0 <= seconds + period.offset - midnight < 86_400:
                return seconds + period.offset
        return None


def timestamps_in(text: str) -> list[Timestamp]:
    return [_timestamp(found) for found in _TIMESTAMP.finditer(text)]


def has_timestamp(text: str) -> bool:
    return _TIMESTAMP.search(text) is not None


@lru_cache(maxsize=256)
def speaks_of_the_calendar(instructions: str) -> bool:
    """Whether the instructions depend on the date. No word list finds all, so this only ever adds caution."""
    return _CALENDAR.search(instructions) is not None


def _timestamp(found: re.Match[str]) -> Timestamp:
    if found["hour"]:
        hour, offset = int(found["hour"]), None
        if half := found["half"]:
            hour = hour % 12 + (12 if half.lower() == "p" else 0)
        if zone := found["offset"]:
            offset = (int(zone[1:3]) * 3_600 + int(zone[-2:]) * 60) * (-1 if zone[0] == "-" else 1)
        return Timestamp(*found.span(), ("clock", hour, int(found["minute"])), offset)
    if found["epoch"]:
        return Timestamp(*found.span(), ("epoch", int(found["epoch"])))
    if day := found["compact"]:
        return Timestamp(*found.span(), ("compact", day + (found["compact_clock"] or "")[:4]))
    named = (found["named"] or "").lower()
    kind = next((name for name in _MONTHS if name in named), "date")
    return Timestamp(*found.span(), (kind, *map(int, re.findall(r"\d+", found[0]))))


@lru_cache(maxsize=64)
def _present(first_minute: int, last_minute: int, offsets: tuple[int, ...]) -> frozenset[tuple[object, ...]]:
    moments = {minute * 60 + offset for minute in range(first_minute, last_minute + 1) for offset in offsets}
    return frozenset().union(*map(_spellings, moments))


@lru_cache(maxsize=256)
def _spellings(moment: int) -> frozenset[tuple[object, ...]]:
    year, month, day, hour, minute = datetime.fromtimestamp(moment, UTC).timetuple()[:5]
    compact, name = f"{year}{month:02}{day:02}", _MONTHS[month - 1]
    dates = [(*order, written) for order in ((month, day), (day, month)) for written in (year, year % 100)]
    return frozenset(
        [("clock", hour, minute), ("compact", compact), ("compact", f"{compact}{hour:02}{minute:02}")]
        + [(name, day), (name, day, year)]
        + [("date", *date) for date in [(year, month, day), (month, day), *dates]]
    )
