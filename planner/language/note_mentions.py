"""Where a request speaks of notes. These become names, so that no other rule reads anything into their words."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice

from ..prefetch.workspace import Workspace
from .note_names import LINK, MARKS
from .note_words import NotePhrases, NoteWords
from .quoting import Span, overlap
from .step import Name

KINDS = ("link", "title", "day", "notes")
MAX_LINK_CHARS = 300
MAX_MENTIONS = 60
# `[[ -f x ]]`, `[[1, 2]]`, `[[:alpha:]]` and `table[["a"]]` are code.
_NOT_A_NAME = re.compile(r"^[\s:\"']|^\.\.\.|\s$|^[\d\s.,]+$|[=$]")
_BEFORE_CODE = re.compile(r"[A-Za-z0-9_)`]")
_REST_OF_WORD = re.compile(rf"[\w{MARKS}]*")


def has_vault(workspace: Workspace) -> bool:
    """The evidence holds today's date only where a vault is configured."""
    return bool(workspace.evidence.texts("today"))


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
        keys = [key for key in workspace.evidence.texts("note") if not key.startswith("#")]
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
        """Without a vault, "today's note" is the workspace's file that has the date for its name."""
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
        today = date.fromisoformat(workspace.evidence.texts("today")[0])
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
