"""Finds the terms of all languages in a text, without letting one language's words change another's sentences.

Languages of different scripts apply at once. Where two share a script, each clause is read in one of them: "no"
forbids in Spanish and not in English.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, get_args

from .file_format import Language, Tag, TermList, Verb, listed, lowered
from .mentions import is_syllable, is_unspaced
from .quoting import Span

VERBS: frozenset[Tag] = frozenset(get_args(Verb))

# A word ends where the script changes, as in "python으로".
_LATIN = r"a-zß-öø-\u024f\u1e00-\u1eff"
_LETTERS = re.compile(rf"[{_LATIN}]+|[^\W\d_{_LATIN}]+")
_SENTENCE_END = re.compile(r" ?(?:[.!?,\n]|$)")
_CLAUSE_END = re.compile(r"[,;:\n]|[.!?](?!\w)")


class Cue(NamedTuple):
    """A term where it stands in the text."""

    start: int
    end: int
    tags: frozenset[Tag]
    verb_position: str
    amount: int = 0
    """Of a measure."""
    extensions: tuple[str, ...] = ()
    """Of a kind of file."""
    names: tuple[str, ...] = ()
    """What an alias stands for."""

    def means(self, *tags: Tag) -> bool:
        return not self.tags.isdisjoint(tags)

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def is_verb(self) -> bool:
        return not self.tags.isdisjoint(VERBS)

    @property
    def trails(self) -> bool:
        """Whether it is of a language, such as Korean, whose verbs and particles stand after what they apply to."""
        return self.verb_position == "last"


@dataclass(slots=True)
class _Term:
    text: str
    open_ended: bool
    suffix: bool
    verb_position: str
    endings: "_TermIndex | None"
    tags: set[Tag] = field(default_factory=set)
    amount: int = 0
    extensions: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    def fits(self, text: str, start: int, starts_word: bool) -> bool:
        end = start + len(self.text)
        ends_word = not text[end : end + 1].isalpha()
        if self.suffix:
            return ends_word and not text[start - 1 : start].isspace()
        if not is_syllable(self.text[-1]):
            return starts_word and (ends_word or self.open_ended or is_syllable(text[end]))
        if len(self.text) > 1 or is_unspaced(self.text):
            return True
        # One syllable alone is too often part of another word.
        return starts_word and (ends_word or self.open_ended or bool(self.tags & VERBS))


class _TermIndex:
    """Terms by their first three characters. Compiling them into a pattern would take longer than loading them."""

    def __init__(self) -> None:
        self._by_spelling: dict[tuple[str, str], _Term] = {}
        self._by_start: dict[str, list[_Term]] = {}

    def add(self, terms: TermList, tag: Tag, language: Language, endings: "_TermIndex | None" = None) -> list[_Term]:
        added = []
        for spelling in _spellings(terms):
            term = self._by_spelling.get((spelling, language.verb_position))
            if term is None:
                text = spelling.strip("*-")
                term = _Term(text, spelling.endswith("*"), spelling.startswith("-"), language.verb_position, endings)
                self._by_spelling[spelling, language.verb_position] = term
                self._by_start.setdefault(text[:3], []).append(term)
            term.tags.add(tag)
            added.append(term)
        return added

    def sort(self) -> None:
        for terms in self._by_start.values():
            terms.sort(key=lambda term: (-len(term.text), not term.suffix, term.open_ended))

    def at(self, text: str, start: int, starts_word: bool) -> Iterator[_Term]:
        """The terms that start at a position, longest first."""
        for key in (text[start : start + 3], text[start : start + 2], text[start : start + 1]):
            for term in self._by_start.get(key, ()):
                if text.startswith(term.text, start) and term.fits(text, start, starts_word):
                    yield term


class Vocabulary:
    """The terms of languages that cannot be taken for one another, all at once."""

    def __init__(self, languages: Iterable[Language]) -> None:
        self._terms = _TermIndex()
        for language in languages:
            self._learn(language)
        self._terms.sort()

    def _learn(self, language: Language) -> None:
        endings = _TermIndex()
        for grammar, terms in language.endings.items():
            endings.add(terms, grammar, language)
        endings.sort()
        for verb, terms in language.verbs.items():
            self._terms.add(terms, verb, language, endings)
        for tag, terms in language.words.items():
            self._terms.add(terms, tag, language)
        for measure, amounts in language.measures.items():
            for amount, terms in amounts.items():
                for term in self._terms.add(terms, measure, language):
                    term.amount = amount
        for extensions, terms in language.kinds.items():
            for term in self._terms.add(terms, "kind", language):
                term.extensions = tuple(extensions.split())
        for name, terms in language.aliases.items():
            for term in self._terms.add(terms, "alias", language):
                term.names += tuple(listed(name))

    def cues(self, text: str) -> list[Cue]:
        """From left to right, the longest term first, none overlapping."""
        text = lowered(text)
        found: list[Cue] = []
        reached = 0
        for word in _LETTERS.finditer(text):
            first, end = word.span()
            for start in range(first, end) if is_syllable(text[first]) else (first,):
                if start >= reached and (cue := self._cue_at(text, start, start == first)):
                    found.append(cue)
                    reached = cue.end
        return found

    def _cue_at(self, text: str, start: int, starts_word: bool) -> Cue | None:
        for term in self._terms.at(text, start, starts_word):
            end, tags = start + len(term.text), frozenset(term.tags)
            if term.open_ended and not is_syllable(term.text[-1]) and (rest := _LETTERS.match(text, end)):
                end = rest.end()
            if term.endings:
                end, tags = _with_ending(text, end, tags, term)
            if tags:
                return Cue(start, end, tags, term.verb_position, term.amount, term.extensions, term.names)
        return None


def _with_ending(text: str, end: int, tags: frozenset[Tag], verb: _Term) -> tuple[int, frozenset[Tag]]:
    """Where the verb ends, and what it means there. One that gives no order loses its tags as a verb."""
    start = end + text.startswith(" ", end)
    if verb.endings and (ending := next(verb.endings.at(text, start, starts_word=True), None)):
        end = start + len(ending.text)
        rest = _LETTERS.match(text, end)
        return rest.end() if rest else end, tags - VERBS if "describes" in ending.tags else tags | ending.tags
    is_order = verb.verb_position != "last" or (len(verb.text) > 1 and _SENTENCE_END.match(text, end))
    return end, tags if is_order else tags - VERBS


def _spellings(terms: TermList) -> Iterator[str]:
    """Each term's spellings. Korean phrases are written with or without their spaces."""
    for term in listed(terms):
        yield term
        if " " in term and is_syllable(term[0]):
            yield term.replace(" ", "")


class Lexicon:
    def __init__(self, languages: Iterable[Language]) -> None:
        by_script: dict[str, list[Language]] = defaultdict(list)
        for language in sorted(languages, key=lambda language: -len(_verbs(language))):
            by_script[_script(language)].append(language)
        # The language with the most verbs is the one that a script is taken for when in doubt.
        self._usual = Vocabulary(first for first, *_ in by_script.values())
        self._others = [Vocabulary([other]) for _, *others in by_script.values() for other in others]

    def cues(self, text: str) -> list[Cue]:
        """From left to right, none overlapping."""
        usual = self._usual.cues(text)
        if not self._others:
            return usual
        readings = [usual, *(other.cues(text) for other in self._others)]
        joins = (cue.start for cues in readings for cue in cues if cue.means("and", "or"))
        edges = sorted({0, len(text), *joins, *(end.end() for end in _CLAUSE_END.finditer(text))})
        found: list[Cue] = []
        chosen = 0
        for start, end in pairwise(edges):
            inside = [_between(cues, start, end) for cues in readings]
            chosen = _likeliest(inside, chosen)
            found += _with_names_of_files(inside[chosen], inside[0]) if chosen else inside[0]
        return found


def _likeliest(readings: list[list[Cue]], before: int) -> int:
    """Chooses a clause's language. Any but the usual one needs more terms, and a verb unless it is in use already."""

    def weight(number: int) -> int:
        cues = readings[number]
        is_credible = number in (0, before) or any(cue.is_verb for cue in cues)
        return sum(not cue.means("landmark", "kind") for cue in cues) * is_credible

    return max(range(len(readings)), key=weight)


def _with_names_of_files(cues: list[Cue], usual: list[Cue]) -> list[Cue]:
    """Adds the usual language's words for files, since "readme" and "json" are the same in every language."""
    names = (cue for cue in usual if cue.means("landmark", "kind") and not cue.is_verb)
    free = [name for name in names if not any(name.start < cue.end and cue.start < name.end for cue in cues)]
    return sorted([*cues, *free], key=lambda cue: cue.start)


def _between(cues: list[Cue], start: int, end: int) -> list[Cue]:
    first, last = (bisect_left(cues, edge, key=lambda cue: cue.start) for edge in (start, end))
    return cues[first:last]


def _verbs(language: Language) -> list[str]:
    return [term for terms in language.verbs.values() for term in listed(terms)]


def _script(language: Language) -> str:
    scripts = Counter(unicodedata.name(verb[0], "").partition(" ")[0] for verb in _verbs(language))
    return max(scripts, key=scripts.__getitem__, default="")
