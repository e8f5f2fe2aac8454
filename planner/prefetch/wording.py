"""What a request says once its small words are gone, and how alike two requests are."""

import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..language.file_format import Tag, listed, lowered
from ..language.lexicon import Cue
from ..language.mentions import is_syllable, is_unspaced
from ..language.parser import Parser
from ..language.quoting import blank
from .workspace import singular

SLOT = "{word}"
"""Stands for the words that vary, such as a client's name."""
STEM_CHARS = 5

_GRAMMAR: tuple[Tag, ...] = (
    "lead", "filler", "and", "or", "then", "question", "how", "it", "them", "that", "the", "every", "inside", "source",
    "into", "object", "about", "now",
)  # fmt: skip
_CHANGES: dict[Tag, str] = {
    "create": "write", "edit": "write", "remember": "write", "remove": "remove", "move": "remove", "destroy": "remove",
    "operate": "operate", "publish": "operate", "send": "send", "schedule": "schedule",
}  # fmt: skip
_TOKEN = re.compile(r"\{word\}|\d+(?:[:/.-]\d+)+|[a-z0-9ß-\u024f]+(?:'[a-z]+)?|[^\W_a-z0-9ß-\u024f]+")
_CLAUSE_END = re.compile(r"[.!?,;:](?: |$)|[。！？，；]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|e|[аеиоуыьюя])$")


class Wording(NamedTuple):
    text: str
    spellings: tuple[str, ...]
    """Its telling words, in lower case."""
    starts: tuple[int, ...]
    words: tuple[str, ...]
    """Their stems."""
    changes: tuple[str, ...]
    """The kinds of change that it orders."""
    reservations: tuple[str, ...]
    """What makes it another request however alike its words are: a "don't", or another day than today."""
    clauses: tuple[int, ...] = ()
    """For each word, the number of the clause that it stands in."""

    def has_together(self, words: frozenset[str]) -> bool:
        """Whether one clause holds all of these."""
        placed = list(zip(self.words, self.clauses, strict=True))
        return any(words <= {word for word, at in placed if at == clause} for clause in set(self.clauses))

    def with_slot(self, start: int, end: int) -> "Wording":
        """With `SLOT` in the place of those words. A request has one slot at most."""
        before, after = self.starts[start], self.starts[end - 1] + len(self.spellings[end - 1])
        return self._replace(
            text=self.text[:before] + SLOT + self.text[after:],
            spellings=(*self.spellings[:start], SLOT, *self.spellings[end:]),
            starts=(),
            words=(*self.words[:start], SLOT, *self.words[end:]),
            clauses=(*self.clauses[: start + 1], *self.clauses[end:]),
        )


def similarity(one: Wording, other: Wording) -> float:
    """How alike two requests are, from 0 to 1: Dice's coefficient of their words, and at half weight of their pairs."""
    (words, pairs), (other_words, other_pairs) = _parts(one.words), _parts(other.words)
    total = len(words) + len(other_words) + (len(pairs) + len(other_pairs)) / 2
    return (2 * len(words & other_words) + len(pairs & other_pairs)) / total if total else 0


@lru_cache(maxsize=1024)
def _parts(words: tuple[str, ...]) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    return frozenset(words), frozenset(pairwise(words))


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    """A word's stem. It is crude, but the same on both sides of a comparison."""
    if not word.isalpha():
        return word
    if is_syllable(word[0]):
        return word[:2]
    return _ENDING.sub("", singular(word) if word.isascii() else word[:STEM_CHARS])


class WordingParser:
    def __init__(self, parser: Parser) -> None:
        languages, self._lexicon = parser.languages, parser.lexicon
        self._small = frozenset(word for language in languages for word in listed(language.habits.small))
        self._clauses = tuple(f" {word} " for language in languages for word in listed(language.habits.clause))
        self._reservations = {word: "not" for language in languages for word in listed(language.habits.refusal)}
        for days, terms in (entry for language in languages for entry in language.notes.days_ago.items()):
            self._reservations |= dict.fromkeys(listed(terms) if days else (), f"{days} days ago")

    def __call__(self, request: str) -> Wording:
        text = " ".join(lowered(unicodedata.normalize("NFKC", request)).split())
        cues = self._lexicon.cues(text.replace(SLOT, "\0" * len(SLOT)))
        grammar = [cue for cue in cues if cue.means(*_GRAMMAR) and not cue.is_verb]
        rest = blank(text, (cue.span for cue in grammar))
        tokens = [token for token in _TOKEN.finditer(rest) if token[0].removesuffix("'s") not in self._small]
        verbs = (cue for cue in cues if cue.is_verb)
        orders = [
            cue for cue in verbs if _gives_an_order(cue, tokens, grammar, text.startswith(self._clauses, cue.end))
        ]
        # "Show me", "check" and "run" ask for the same. A verb that trails is often a noun with an ending.
        looking = [cue for cue in orders if not cue.means(*_CHANGES) and (not cue.trails or cue.means("show", "run"))]
        telling = [token for token in tokens if not any(cue.start <= token.start() < cue.end for cue in looking)]
        placed = [
            (token.start() + n, word) for token in telling or tokens for n, word in enumerate(_words_of(token[0]))
        ]
        starts, spellings = tuple(start for start, _ in placed), tuple(word for _, word in placed)
        said = (token.removesuffix("'s") for token in _TOKEN.findall(text))
        reservations = {self._reservations[word] for word in said if word in self._reservations}
        reservations |= {"not" for cue in cues if cue.means("not", "except")}
        changes = {kind for cue in orders for tag, kind in _CHANGES.items() if cue.means(tag)}
        words = tuple(stem(word) for word in spellings)
        ends = [end.start() for end in _CLAUSE_END.finditer(text)]
        clauses = tuple(bisect_right(ends, start) for start in starts)
        return Wording(text, spellings, starts, words, tuple(sorted(changes)), tuple(sorted(reservations)), clauses)


def _gives_an_order(verb: Cue, tokens: list[re.Match[str]], grammar: list[Cue], has_a_clause: bool) -> bool:
    """Whether a verb gives an order, as "check" does in "check the shop", and not in "morning check"."""
    if verb.verb_position != "first":
        return True
    before = next((cue for cue in grammar if cue.end + 1 == verb.start), None)
    if before and before.means("the", "that", "and", "then", "lead"):
        return not before.means("the", "that")
    has_an_object = has_a_clause or any(cue.start == verb.end + 1 and cue.means("the", "it", "them") for cue in grammar)
    has_an_article = any(cue.end < verb.start and cue.means("the") for cue in grammar)
    return not tokens or tokens[0].start() >= verb.start or (has_an_object and not has_an_article)


def _words_of(token: str) -> list[str]:
    """The words of a token. Text without spaces is taken in pairs of characters."""
    if is_unspaced(token[0]) and len(token) > 2:
        return [first + second for first, second in pairwise(token)]
    word = token.removesuffix("'s")
    return [word] if len(word) > 1 or word.isdigit() or is_syllable(word) else []
