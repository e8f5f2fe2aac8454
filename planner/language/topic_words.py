"""Sorts the words of a request into the classes that `[topics]` in the language files lists.

Most of these words have other senses: a log, a branch, memory. So what counts beside the listed words of a clause is
how many of its words are not listed.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .file_format import TermList, TopicWord, listed, lowered
from .name_forms import is_log
from .quoting import Span

Names = Mapping[str, frozenset[str]]

MAX_SENTENCES = 12
MAX_TOKENS = 60
MAX_NAME_TOKENS = 8
_NONE = frozenset[str]()
_SEPARATOR = re.compile("[-_]")
_HAN, _HANGUL = "\u3400-\u9fff", "가-힣"
_TOKEN = re.compile(rf"[{_HAN}{_HANGUL}]|[~/.]*[a-z0-9_]+(?:(?:[./'-]|/\.)[a-z0-9_]+)*|[^\W{_HAN}{_HANGUL}a-z0-9]+")
_IS_HANGUL = re.compile(f"[{_HANGUL}]").match
_PARTICLES_ONLY = re.compile(f"[이가은는을를도에의야요지로]{{0,2}}(?![{_HANGUL}])")
_COMMA = re.compile(r"[,，、]|:\s|\s[-–—]\s")
_PATH = re.compile(r"/|\w\.[a-z]")
_PROGRAM = re.compile(r"\.(?:py|js|ts|sh|rb|jar)$")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?[a-z]{0,3}")


class TaggedWord(NamedTuple):
    text: str
    start: int
    end: int
    classes: frozenset[str]
    """Empty for a word that is not listed."""


class Phrase(NamedTuple):
    """A sentence, or a clause of one."""

    words: tuple[TaggedWord, ...]
    classes: frozenset[str]
    """Those of its words, and `question` if its sentence ends in a question mark."""

    def having(self, name: str) -> list[TaggedWord]:
        return [word for word in self.words if name in word.classes]


class TopicWords:
    def __init__(self, tables: Iterable[Mapping[TopicWord, TermList]]) -> None:
        self._terms: dict[str, frozenset[str]] = {}
        self._stems: dict[str, frozenset[str]] = {}
        self._starts: set[str] = set()
        """How the terms of several tokens start."""
        for name, terms in (entry for table in tables for entry in table.items()):
            for term in listed(terms):
                tokens = _TOKEN.findall(term.replace("ё", "е"))
                known, key = self._stems if term.endswith("*") else self._terms, " ".join(tokens)
                known[key] = known.get(key, frozenset()) | {name}
                self._starts.update(" ".join(tokens[:count]) for count in range(1, len(tokens)))

    def phrases(self, text: str, sentences: list[Span], names: Names) -> list[list[Phrase]]:
        """Each sentence whole, then its clauses. `names` gives classes to what the evidence names, by `key_of`."""
        text = lowered(text).replace("ё", "е")
        chosen, found = list(sentences), []
        del chosen[MAX_SENTENCES // 2 : -MAX_SENTENCES // 2]
        for start, end in chosen:
            tokens = list(_TOKEN.finditer(text, start, end))
            if not 0 < len(tokens) <= MAX_TOKENS:
                continue
            words = list(self._words(text, tokens, names))
            clauses: list[list[TaggedWord]] = [[]]
            for before, word in zip([None, *words], words, strict=False):
                if "and" in word.classes or (before and _COMMA.search(text, before.end, word.start)):
                    clauses.append([])
                clauses[-1].append(word)
            parts = [words, *filter(None, clauses if len(clauses) > 1 else [])]
            is_question = text[start:end].rstrip("!.").endswith(("?", "？"))
            found.append([_phrase(part, is_question) for part in parts])
        return found

    def _words(self, text: str, tokens: list[re.Match[str]], names: Names) -> Iterator[TaggedWord]:
        """Tags a sentence's words, the longest term first. The ending of a Korean word adds no word."""
        spelled = [token[0] for token in tokens]
        place, is_ending = 0, False
        while place < len(tokens):
            start = tokens[place].start()
            is_attached = place > 0 and tokens[place - 1].end() == start and not spelled[place - 1].isdigit()
            is_inside = is_attached and bool(_IS_HANGUL(spelled[place]))
            count, classes = self._longest(spelled, place, names)
            end = tokens[place + count - 1].end()
            if is_inside and (not is_ending or (count == 1 and "ask" not in classes)):
                count, classes = 1, frozenset()
            elif count == 1 and _IS_HANGUL(spelled[place]) and not _PARTICLES_ONLY.match(text, end):
                classes = frozenset()  # One syllable is too often the start of another word.
            if classes or not is_inside:
                yield TaggedWord(text[start:end], start, end, classes)
                is_ending = bool(classes) or not _IS_HANGUL(spelled[place])
            place += count

    def _longest(
        self, tokens: list[str], place: int, names: Mapping[str, frozenset[str]]
    ) -> tuple[int, frozenset[str]]:
        best = 1, _by_shape(tokens[place])
        key, is_open = "", True
        for count, token in enumerate(tokens[place : place + MAX_NAME_TOKENS], 1):
            key = f"{key} {token}" if key else token
            name = _SEPARATOR.sub(" ", key.removesuffix("'s")) if names else ""
            classes = names.get(name.rpartition("/")[2] if count == 1 else name, _NONE)
            if is_open:
                classes |= self._terms.get(key) or self._terms.get(key.removesuffix("'s")) or self._stem(key, token)
            if classes:
                best = count, classes | (best[1] if count == 1 else _NONE)
            if not (is_open := is_open and key in self._starts) and not names:
                break
        return best

    def _stem(self, key: str, last: str) -> frozenset[str]:
        stems = (key[: len(key) - cut] for cut in range(min(len(last) - 1, 8)))
        return next(filter(None, map(self._stems.get, stems)), _NONE)


def key_of(name: str) -> str:
    """A name as a request's words spell it, whatever stands between them."""
    return _SEPARATOR.sub(" ", " ".join(_TOKEN.findall(lowered(name).replace("ё", "е"))))


def _by_shape(token: str) -> frozenset[str]:
    if _NUMBER.fullmatch(token):
        return frozenset({"small", "number"})
    if not _PATH.search(token):
        return _NONE
    return frozenset(
        {"log_file"} if is_log(token) else {"path", "program_file"} if _PROGRAM.search(token) else {"path"}
    )


def _phrase(words: list[TaggedWord], is_question: bool) -> Phrase:
    return Phrase(tuple(words), _NONE.union(*(word.classes for word in words), ["question"] * is_question))
