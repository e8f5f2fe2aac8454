"""The `[notes]` table of a language file, and the phrases that it finds in a request."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from ..records import Record
from .note_names import MARKS
from .quoting import Span
from .terms import listed


class NoteWords(Record):
    """Each text is a list of terms, separated by commas. In a phrase, `{name}` stands for any term of that list.

    A phrase may also hold `{words}` (up to three), `{tag}`, `{date}`, and in a date `{year}`, `{month}`, `{day}`
    and `{count}`. `docs/notes-reference.md` explains each key.
    """

    parts: dict[str, str] = Field(default_factory=dict)
    hints: str = ""
    """Every phrase holds one of these, so a request with none is passed over at once."""
    loose_spacing: bool = False
    particles: str = ""
    """What may hang on the end of a phrase or a title."""
    sure_particles: str = ""
    """Those that seldom end a word of two syllables."""
    small: str = ""
    """Left out of a query."""
    asked: str = ""
    described: str = ""
    bare: str = ""
    daily: str = ""
    dates: str = ""
    days_ago: dict[int, str] = Field(default_factory=dict)
    weekdays: tuple[str, ...] = Field(default=(), max_length=7)
    """From Monday."""
    months: tuple[str, ...] = Field(default=(), max_length=12)
    tagged: str = ""
    before_title: str = ""
    after_title: str = ""
    personal: str = ""

    @model_validator(mode="after")
    def _parts_exist(self) -> Self:
        """A phrase is compiled on its first use, which is too late to tell its author."""
        known = {*_BUILT_IN, *_WEEKDAY_KINDS, "days_ago", "month_name"}
        phrases = [(key, text) for key, text in self if isinstance(text, str)]
        for key, text in (*self.parts.items(), *phrases):
            if unknown := set(_PART.findall(text.lower())) - known:
                raise ValueError(f"{key} uses {{{min(unknown)}}}, which is not a part above it")
            known |= {key} & self.parts.keys()
        return self


_MAX_DATES = 20
_MAX_PHRASE_CHARS = 100
_WEEKDAY_KINDS = ("weekday", "past_weekday", "weekday_of_last_week")
_PART = re.compile(r"\{(\w+)\}")
_DATE_MARK = "\ue000"
_BUILT_IN = {
    "date": f"{_DATE_MARK}++",
    "words": r"[^\W_][\w'’-]{0,30}(?: [\w'’-]{1,30}){0,2}?",
    "tag": rf"#?(?P<tag>[\w/{MARKS}-]{{1,60}})",
    "year": r"(?P<year>[12]\d\d\d)",
    "month": r"(?P<month>[01]?\d)",
    "day": r"(?P<day>[0-3]?\d)",
    "count": r"(?P<count>\d{1,3})",
}


def _terms(text: str) -> list[str]:
    return sorted(listed(text), key=len, reverse=True)


class NotePhrases:
    """One language's phrases. Compiling them all would take a good part of a turn, so each waits for its first use."""

    def __init__(self, words: NoteWords) -> None:
        self._words = words
        self._compiled: dict[tuple[str, str], re.Pattern[str]] = {}
        self._hints = _terms(words.hints)
        self.small = frozenset(_terms(words.small))
        self.particles = _terms(words.particles)
        self.sure_particles = _terms(words.sure_particles)

    def find(self, key: str, text: str) -> Iterator[re.Match[str]]:
        is_hinted = key == "personal" or self.is_hinted(text)
        return self._pattern(getattr(self._words, key)).finditer(text) if is_hinted else iter(())

    def is_hinted(self, text: str) -> bool:
        text = text.lower()
        return any(hint in text for hint in self._hints)

    def daily(self, text: str, today: date) -> Iterator[tuple[Span, date]]:
        """Longest date first. Dates are found beforehand, so that no phrase need repeat their long pattern."""
        if not self.is_hinted(text):
            return
        has_digits = any(map(str.isdigit, text))
        forms = (form for form in _terms(self._words.dates) if has_digits or not re.search("{day}|{count}", form))
        dates = [found for form in forms for found in self._pattern(form, r"(?!\d)").finditer(text)]
        for said in sorted(dates, key=lambda found: -len(found[0]))[:_MAX_DATES]:
            marked = text[: said.start()] + _DATE_MARK * len(said[0]) + text[said.end() :]
            nearby = max(said.start() - _MAX_PHRASE_CHARS, 0), said.end() + _MAX_PHRASE_CHARS
            for found in self._pattern(self._words.daily).finditer(marked, *nearby):
                with suppress(ValueError):  # No such day.
                    yield found.span(), self._day(said.groupdict(), today)

    def tags(self, text: str) -> Iterator[re.Match[str]]:
        phrases = _terms(self._words.tagged) if self.is_hinted(text) else []
        return (found for phrase in phrases for found in self._pattern(phrase).finditer(text))

    def around_title(self, text: str, title: Span) -> Span | None:
        """The title together with the words that call it a note, if there are any."""
        start, end = title
        if before := self._pattern(self._words.before_title, " [\"'“‘]?$").search(text, max(start - 40, 0), start):
            return before.start(), end + text.startswith(tuple("\"'”’"), end)
        rest = text[end : end + 40].lstrip(" \"'”’")
        after = self._pattern(self._words.after_title).match(rest)
        return (start, text.index(rest, end) + after.end()) if after else None

    def _day(self, said: dict[str, str], today: date) -> date:
        """Without a year or a week, it is the latest such day so far."""
        words = self._words
        if "count" in said or "days_ago" in said:
            return today - timedelta(int(said.get("count") or _which(words.days_ago.items(), said["days_ago"])))
        if kind := next((kind for kind in _WEEKDAY_KINDS if kind in said), None):
            ago = today.weekday() - _which(enumerate(words.weekdays), said[kind])
            days = {"weekday": ago % 7, "past_weekday": ago % 7 or 7, "weekday_of_last_week": ago + 7}
            return today - timedelta(days[kind])
        month = int(said["month"]) if "month" in said else _which(enumerate(words.months, 1), said["month_name"])
        day = int(said["day"])
        latest_year = today.year - 1 if (month, day) > (today.month, today.day) else today.year
        return date(int(said.get("year") or latest_year), month, day)

    @cached_property
    def _parts(self) -> dict[str, str]:
        words, weekdays = self._words, ",".join(self._words.weekdays)
        lists = dict.fromkeys(_WEEKDAY_KINDS, weekdays)
        lists |= {"days_ago": ",".join(words.days_ago.values()), "month_name": ",".join(words.months)}
        parts = _BUILT_IN | {name: f"(?P<{name}>{self._any(terms, {})})" for name, terms in lists.items()}
        for name, terms in words.parts.items():
            parts[name] = self._any(terms, parts)
        return parts

    def _pattern(self, phrases: str, end: str = "") -> re.Pattern[str]:
        if (phrases, end) not in self._compiled:
            ending = end or rf"(?={self._any(self._words.particles, {})}?(?![\w/]|[.-]\w))"
            source = rf"(?<![\w/.#-]){self._any(phrases, self._parts)}{ending}"
            self._compiled[phrases, end] = re.compile(source, re.IGNORECASE)
        return self._compiled[phrases, end]

    def _any(self, phrases: str, parts: dict[str, str]) -> str:
        space = " ?" if self._words.loose_spacing else ",? "

        def source(phrase: str) -> str:
            pieces = _PART.split(phrase)
            pieces[::2] = (re.escape(text).replace(r"\ ", space).replace("'", "['’]") for text in pieces[::2])
            pieces[1::2] = (parts[name] for name in pieces[1::2])
            return "".join(pieces)

        return f"(?:{'|'.join(map(source, _terms(phrases))) or '(?!)'})"


def _which(lists: Iterable[tuple[int, str]], said: str) -> int:
    """The number of the list that holds the term."""

    def bare(text: str) -> str:
        return re.sub(r"\W", "", text.casefold())

    for number, terms in lists:
        if bare(said) in map(bare, _terms(terms)):
            return number
    raise ValueError(said)
