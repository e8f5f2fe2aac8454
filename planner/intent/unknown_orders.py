"""Finds orders whose verb is in no list, by the shape of their sentence.

No list can hold every verb. The words that are surely none are few, so a language lists those.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..language.file_format import Language, Tag, Verb, listed, lowered
from ..language.lexicon import Cue
from ..language.quoting import BLANK, Span

_TOKEN = re.compile(rf"{BLANK}+|[^\W\d_]+(?:['’-][^\W\d_]+)*|\d+|[,:—–，：]| - ")
_BREAKS = (",", ":", "—", "–", "，", "：", " - ")
_LEADS: tuple[Tag, ...] = ("lead", "and", "or", "then", "not", "how", "before", "after", "filler")
_OBJECTS: tuple[Tag, ...] = ("the", "that", "it", "them", "every")
_FILE_WORDS: tuple[Tag, ...] = ("file", "files", "folder", "landmark", "workspace", "code")
# The vocabulary has "document", "import" and "empty" as nouns or filters.
_MAY_BE_VERBS: frozenset[Tag] = frozenset(
    {"document", "code", "containing", "empty", "kind", "line", "harmful", "alias"}
)
_LOOKING: tuple[Verb, ...] = ("read", "show", "find", "judge")


class _Token(NamedTuple):
    start: int
    end: int
    text: str
    cue: Cue | None

    def means(self, *tags: Tag) -> bool:
        return self.cue is not None and self.cue.means(*tags)

    @property
    def is_name(self) -> bool:
        return self.text.startswith(BLANK)

    @property
    def is_a_file(self) -> bool:
        return self.is_name or self.means("landmark")


class UnknownOrders:
    def __init__(self, languages: Iterable[Language]) -> None:
        languages = list(languages)
        looking = (term for each in languages for verb in _LOOKING for term in listed(each.verbs.get(verb, "")))
        self._looking = frozenset(term for term in looking if len(term) > 3 and term.isalpha())
        shapes = [language.orders for language in languages]
        self._no_order = _Words(shape.no_order for shape in shapes)
        self._statement = _Words(shape.statement for shape in shapes)
        self._requests = _Words(shape.request for shape in shapes)
        self._particles = _Words(shape.particle for shape in shapes)
        self._wishes = _Words(shape.wish for shape in shapes)
        self._endings = _Words(shape.ending for shape in shapes)
        self._not_verbs = _Words(shape.no_verb for shape in shapes)
        self._adverbs = _Words(shape.adverb for shape in shapes)

    def verbs(self, text: str, sentence: Span, cues: list[Cue], names_a_file: bool) -> list[Span]:
        """Where such verbs stand in a sentence. Names are blanked in `text`."""
        tokens = list(_tokens(text, sentence, cues))
        is_question = text[slice(*sentence)].rstrip().endswith(("?", "？"))
        on_files = names_a_file or any(token.means(*_FILE_WORDS) for token in tokens)
        # Where the verb need not come first, what comes first is no sign of one.
        is_free = any(cue.trails or (cue.is_verb and cue.verb_position == "any") for cue in cues)
        verbs = () if is_free else self._leading(tokens, is_question, on_files)
        found = list(verbs) or list(self._trailing(tokens, is_question) if on_files else ())
        if not found and names_a_file and not is_free:
            found = self._unexplained(tokens, is_question)[:1]
        return [(verb.start, verb.end) for verb in found]

    def _leading(self, tokens: list[_Token], is_question: bool, on_files: bool) -> Iterator[_Token]:
        """Verbs that open their clause, as in "please shorten it"."""
        opens, is_first, is_requested, is_told, is_stated = True, True, False, False, False
        for place, token in enumerate(tokens):
            if token.text in _BREAKS:
                opens = True
            elif token.means("question") and is_first:
                is_question, opens, is_first = True, False, False
            elif token.cue and token.cue.is_verb:
                if not (opens or is_told or is_stated or is_question) and self._is_a_late_change(tokens, place):
                    opens = True
                    yield token
                is_told |= opens
                opens = is_first = is_requested = False
            elif token.text in self._statement and not token.means("lead", "not"):
                opens, is_first, is_stated = False, False, True
            elif token.means(*_LEADS):
                is_requested |= token.text in self._requests and (opens or not (is_question or is_told))
                is_first &= token.text not in self._no_order
                # "And" goes on with an order only after one. Elsewhere it joins two nouns, or two statements.
                opens |= is_requested or (is_told and token.means("and", "then"))
            elif opens and not token.text.isdigit() and token.text not in self._adverbs:
                may_order = is_requested or is_told or not is_question
                is_clear = is_requested or (is_first and (on_files or _is_terse(tokens[place:])))
                may_order &= is_first or is_requested or not token.cue
                if may_order and self._may_be_a_verb(token) and self._has_an_object(tokens, place, is_clear):
                    is_told = True
                    yield token
                # A greeting, or "no", leaves the sentence's start to the word after the comma.
                is_first &= token.text in self._no_order
                opens = is_requested = False

    def _unexplained(self, tokens: list[_Token], is_question: bool) -> list[_Token]:
        """The unknown words beside a file's name, where nothing shows the sentence to be a question or a statement."""
        for token in tokens:
            is_talk = token.text in self._no_order or token.text in self._statement or token.means("not", "how")
            is_asking = token.means("question") or (is_question and token.cue)
            if token.text not in self._requests and (is_talk or is_asking or (token.cue and token.cue.is_verb)):
                return []
        unknown = [token for token in tokens if token.text[0].isalpha() and not token.cue]
        return [] if any(self._is_a_slip(token.text) for token in unknown) else unknown

    def _is_a_late_change(self, tokens: list[_Token], place: int) -> bool:
        """Whether a known verb orders a change though it stands late, as in "in a.md replace the title"."""
        verb, before = tokens[place], tokens[place - 1]
        if place == 2 and before.is_name and tokens[0].means("filler"):  # "Have a.py use decimals"
            return not verb.means(*_LOOKING)
        if not verb.means("edit", "remove", "move") or verb.text in self._not_verbs:
            return False
        is_a_noun = before.means("the", "that", "into", "inside", "source", "not") or before.text in self._no_order
        return not is_a_noun and self._has_an_object(tokens, place, any_word_will_do=before.is_name)

    def _may_be_a_verb(self, token: _Token) -> bool:
        if token.is_name or (token.cue and not token.cue.tags <= _MAY_BE_VERBS):
            return False
        is_listed = token.text in self._no_order or token.text in self._not_verbs
        return len(token.text) > 1 and " " not in token.text and not is_listed and not self._is_a_slip(token.text)

    def _is_a_slip(self, word: str) -> bool:
        """Whether a word is a verb of looking with two letters swapped, with one too many, or with an ending."""
        stems = [word[:-3], f"{word[:-3]}e", word[:-1]] if word in self._not_verbs else []
        swapped = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1))
        shorter = (word[:at] + word[at + 1 :] for at in range(1, len(word) - word.endswith("y")))
        return not self._looking.isdisjoint([*stems, *swapped, *shorter] if len(word) < 12 else stems)

    def _has_an_object(self, tokens: list[_Token], place: int, any_word_will_do: bool) -> bool:
        """Whether a word is followed by an object, and is no subject as "sales" is in "sales are up in a.csv"."""
        rest = [token for token in tokens[place + 1 : place + 6] if token.text not in self._adverbs]
        if not rest or rest[0].text in _BREAKS:
            return any_word_will_do and not rest
        following = rest[0]
        if following.is_name:
            return not any(token.text in self._statement for token in rest[1:2])
        if following.text in self._particles or following.means(*_OBJECTS):
            return True
        takes_an_object = any(token.is_name or token.means(*_OBJECTS) for token in rest[1:2])
        is_a_verb = following.text in self._not_verbs and takes_an_object
        # In "case insensitive search", the first words only say how.
        is_a_verb |= any(token.means("find") for token in rest[:2])
        return any_word_will_do and not is_a_verb and not any(token.text in self._statement for token in rest[:3])

    def _trailing(self, tokens: list[_Token], is_question: bool) -> Iterator[_Token]:
        """Verbs that their ending marks as orders, and wishes such as "a.md should be shorter"."""
        # "Needs a rewrite" holds a verb of the vocabulary as a noun.
        verbs = (token for before, token in pairwise([*tokens[:1], *tokens]) if not before.means("the"))
        is_understood = any(token.cue and token.cue.is_verb for token in verbs)
        asks = any(token.means("question", "how") for token in tokens)
        for place, (before, token) in enumerate(pairwise([*tokens[:1], *tokens])):
            is_known = any(word.cue and word.cue.is_verb for word in (before, token))
            is_marked = token.text in self._endings and token.text not in self._no_order and not is_known
            # "I want a.md in French" says how it should be, and "I want a.md" does not.
            rest = [word for word in tokens[place + 1 : place + 6] if word.text not in _BREAKS]
            rest = [word for word in rest if not word.means("the", "lead", "now", "filler")]
            is_wish = token.text in self._wishes and (before.is_a_file or (len(rest) > 1 and rest[0].is_a_file))
            if not asks and (is_marked or (is_wish and not (is_understood or is_question))):
                yield token


def _is_terse(tokens: list[_Token]) -> bool:
    """Whether these are just a few unknown words, as in "harden sshd"."""
    return 1 < len(tokens) <= 3 and all(token.text.isascii() and not token.cue for token in tokens)


class _Words:
    """A set of whole words, and of endings written as `-ing`."""

    def __init__(self, lists: Iterable[str]) -> None:
        terms = [term for terms in lists for term in listed(terms)]
        self._whole = frozenset(terms)
        self._endings = tuple(term[1:] for term in terms if term.startswith("-"))
        self._exceptions = tuple(term[1:] for term in terms if term.startswith("!"))

    def __contains__(self, word: str) -> bool:
        return word in self._whole or (word.endswith(self._endings) and not word.endswith(self._exceptions))


def _tokens(text: str, sentence: Span, cues: list[Cue]) -> Iterator[_Token]:
    """The tokens of a sentence. A term of several words is one token."""
    starts = {cue.start: cue for cue in cues}
    reached = 0
    for found in _TOKEN.finditer(text, *sentence):
        start, end = found.span()
        if start < reached:
            continue
        cue = starts.get(start)
        if cue and cue.end < end:  # Only a part of the word is a term.
            cue = cue if cue.is_verb and cue.verb_position != "first" else None
        if not found[0].isascii():  # In unspaced text, a verb or a question may stand anywhere in the run.
            inside = (starts[place] for place in range(start, end) if place in starts)
            cue = next((part for part in inside if part.is_verb or part.means("question", "how", "not")), cue)
        reached = max(end, cue.end if cue else 0)
        yield _Token(start, reached, lowered(text[start:reached]), cue)
