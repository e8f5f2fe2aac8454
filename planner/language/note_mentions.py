"""Where a request speaks of notes. These become names, so that no other rule reads anything into their words."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property
from itertools import islice

from ..prefetch.workspace import Workspace
from .clause import Name
from .file_format import PART, WEEKDAY_KINDS, NoteWords, listed
from .name_forms import LINK, MARKS
from .quoting import Span, overlap

KINDS = ("link", "title", "day", "notes")
MAX_LINK_CHARS = 300
MAX_MENTIONS = 60
# `[[ -f x ]]`, `[[1, 2]]`, `[[:alpha:]]` and `table[["a"]]` are code.
_NOT_A_NAME = re.compile(r"^[\s:\"']|^\.\.\.|\s$|^[\d\s.,]+$|[=$]")
_BEFORE_CODE = re.compile(r"[A-Za-z0-9_)`]")
_REST_OF_WORD = re.compile(rf"[\w{MARKS}]*")
_MAX_DATES = 20
_MAX_PHRASE_CHARS = 100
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


def has_vault(workspace: Workspace) -> bool:
    """Whether a vault is configured. Only then does the evidence hold a fact of the kind `today`."""
    return bool(workspace.texts("today"))


class NoteMentions:
    def __init__(self, vocabularies: Iterable[NoteWords]) -> None:
        self.languages = [NotePhrases(words) for words in vocabularies]

    def added_to(self, names: list[Name], words: str, workspace: Workspace) -> list[Name]:
        for name in islice(self._names(words, workspace), MAX_MENTIONS):
            crossed = [other for other in names if overlap(name.span, other.span)]
            if all(_displaces(name, other) for other in crossed):
                names = [*(other for other in names if other not in crossed), name]
        return sorted(names, key=lambda name: name.span)

    def find(self, key: str, text: str) -> Iterator[re.Match[str]]:
        return (found for language in self.languages for found in language.find(key, text))

    def is_hinted(self, text: str) -> bool:
        return any(language.is_hinted(text) for language in self.languages)

    def tags(self, text: str) -> list[re.Match[str]]:
        return [found for language in self.languages for found in language.tags(text)]

    def titles(self, words: str, within: Span, workspace: Workspace) -> Iterator[tuple[str, re.Match[str]]]:
        """Where the vault's titles and aliases stand, longest first, each with its key."""
        keys = [key for key in workspace.texts("note") if not key.startswith("#")]
        for key in sorted(keys, key=len, reverse=True):
            if not all(self.is_small(word) or word.isdigit() for word in key.split()):
                spelled = r"(?<![\w#/])" + r"[\W_]{1,4}".join(map(re.escape, key.split()))
                for found in re.compile(spelled, re.IGNORECASE).finditer(words, *within):
                    rest = _REST_OF_WORD.match(words, found.end())
                    if not rest or not rest[0] or self.is_particle(rest[0]):
                        yield key, found

    def is_particle(self, word: str) -> bool:
        return any(word in language.particles for language in self.languages)

    def is_small(self, word: str) -> bool:
        word = word.casefold().replace("’", "'")
        return any(
            word.removesuffix(particle) in language.small
            for language in self.languages
            for particle in ("", *language.particles)
        )

    def _daily_files(self, words: str, workspace: Workspace) -> Iterator[Name]:
        """The workspace's files that are named by a date, which is what "today's note" means without a vault."""
        if today := workspace.evidence.today:
            for span, day in (found for language in self.languages for found in language.daily(words, today)):
                dated = (entry for entry in workspace.files if entry.path.rpartition(".")[0].endswith(str(day)))
                if entries := tuple(dated):
                    yield Name(span, "path", words[slice(*span)], entries, described=True)

    def _names(self, words: str, workspace: Workspace) -> Iterator[Name]:
        for link in LINK.finditer(words):
            is_code = _NOT_A_NAME.search(link[1]) or (link.start() and _BEFORE_CODE.match(words, link.start() - 1))
            if not is_code and len(link[0]) <= MAX_LINK_CHARS:
                yield Name(link.span(), "link", "#".join(filter(None, link.groups())))
        if not has_vault(workspace):
            yield from self._daily_files(words, workspace)
            return
        today = date.fromisoformat(workspace.texts("today")[0])
        for language in self.languages:
            yield from (Name(span, "day", day.isoformat()) for span, day in language.daily(words, today))
        hinted = [language for language in self.languages if language.is_hinted(words)]
        for _, found in self.titles(words, (0, len(words)), workspace):
            if words.startswith(".md", found.end()):
                yield Name((found.start(), found.end() + len(".md")), "title", found[0])
            for language in hinted:
                if span := language.around_title(words, found.span()):
                    yield Name(span, "title", found[0])
        yield from (Name(found.span(), "notes", "") for found in self.find("asked", words))


def _displaces(name: Name, other: Name) -> bool:
    if name.kind == "title":
        is_inside = name.span[0] <= other.span[0] and other.span[1] <= name.span[1]
        return is_inside and not other.entries and other.kind not in KINDS
    # The brackets in `app/[[...slug]]/page.tsx` are a part of the path.
    is_in_a_path = other.kind == "path" and other.span[0] <= name.span[0] and name.span[1] <= other.span[1]
    return name.kind == "link" and not (is_in_a_path and other.span != name.span)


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
        """Finds the daily notes spoken of, with their days. Dates are found first, so that no phrase repeats them."""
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
        """The day that a date names. Without a year or a week, it is the latest such day so far."""
        words = self._words
        if "count" in said or "days_ago" in said:
            return today - timedelta(int(said.get("count") or _which(words.days_ago.items(), said["days_ago"])))
        if kind := next((kind for kind in WEEKDAY_KINDS if kind in said), None):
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
        lists = dict.fromkeys(WEEKDAY_KINDS, weekdays)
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
            pieces = PART.split(phrase)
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
