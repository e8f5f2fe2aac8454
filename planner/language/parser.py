"""Parses a request into what the rules read: its clauses, its names and its words about a topic."""

from collections.abc import Iterable
from typing import NamedTuple

from ..intent import shell
from ..intent.unknown_orders import UnknownOrders
from ..prefetch.descriptions import with_descriptions
from ..prefetch.workspace import Workspace
from .clause import Clause, Name
from .file_format import Language
from .lexicon import Lexicon
from .names import find_names, with_commands
from .note_mentions import NoteMentions
from .quoting import Span, blank, quotations, without_pasted
from .splitting import sentences, split
from .topic_words import Names, Phrase, TopicWords

MAX_CLAUSES = 66


class Parsed(NamedTuple):
    clauses: list[Clause]
    """A file, a command, a note or a day that a clause speaks of is one of its `names`."""
    sentences: list[list[Phrase]]
    """The same words by topic: each sentence whole, and then its clauses."""
    plain_sentences: list[list[Phrase]]
    """As if nothing had a name, since a skill called `server-health` must not hide those two words."""


class Parser:
    def __init__(self, languages: Iterable[Language]) -> None:
        self.languages = list(languages)
        self.lexicon = Lexicon(self.languages)
        self.notes = NoteMentions(language.notes for language in self.languages)
        self._unknown = UnknownOrders(self.languages)
        self._topics = TopicWords(language.topics for language in self.languages)

    def parse(self, workspace: Workspace, known: Names) -> Parsed:
        """Parses a request. `known` has the names of logs, jobs, scripts and skills."""
        words = workspace.words
        names = self.notes.added_to(find_names(words, workspace), words, workspace)
        names = with_commands(names, words, self.lexicon)
        clauses = split(words, names, self.lexicon, self._unknown)
        # As with a very long text, the first and the last clauses are the ones that ask.
        workspace.is_cut |= len(clauses) > MAX_CLAUSES
        del clauses[MAX_CLAUSES * 2 // 3 : -MAX_CLAUSES // 3]
        own = blank(words, _asking_for_nothing(words, names))
        spans = sentences(own)
        plain = self._topics.phrases(own, spans, {}) if known else []
        described = [with_descriptions(clause, workspace) for clause in clauses]
        return Parsed(described, self._topics.phrases(own, spans, known), plain)

    def topics_in(self, request: str) -> set[str]:
        """The classes of its words, which tell what evidence is worth gathering before it is parsed."""
        words = without_pasted(request)
        return {name for whole, *_ in self._topics.phrases(words, sentences(words), {}) for name in whole.classes}


def _asking_for_nothing(words: str, names: list[Name]) -> list[Span]:
    """The places that ask about no topic: quoted sentences, and commands that write, as `docker compose down` does."""
    spoken_of = [span for span in quotations(words) if words[span[0] - 1] != "`" and words.count(" ", *span) > 1]
    commands = (name for name in names if name.kind == "command")
    return [*spoken_of, *(name.span for name in commands if shell.conduct(name.text)[0] == "write")]
