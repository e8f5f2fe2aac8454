"""Finds the terms of all languages in a text, without letting one language's words change another's sentences.

Languages of different scripts apply at once. Where two share a script, each clause is read in one of them: "no"
forbids in Spanish and not in English.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from .file_format import Language
from .terms import listed
from .vocabulary import Cue, Vocabulary

_CLAUSE_END = re.compile(r"[,;:\n]|[.!?](?!\w)")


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
    """Another language than the usual one needs more terms, and a verb among them unless it is in use already."""

    def weight(number: int) -> int:
        cues = readings[number]
        is_credible = number in (0, before) or any(cue.is_verb for cue in cues)
        return sum(not cue.means("landmark", "kind") for cue in cues) * is_credible

    return max(range(len(readings)), key=weight)


def _with_names_of_files(cues: list[Cue], usual: list[Cue]) -> list[Cue]:
    """Words such as "readme" and "json" are the same in every language."""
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
