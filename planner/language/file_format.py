"""What a file in `languages/` holds. `docs/planner.md` has an example."""

from typing import Literal

from pydantic import Field

from ..records import Record
from .note_words import NoteWords
from .terms import TermList
from .topic_words import TopicWord

Verb = Literal[
    "read", "show", "find", "judge", "create", "edit", "remove", "move", "run", "operate", "publish", "destroy",
    "send", "schedule", "remember", "keep", "convert", "list", "relay", "passive",
]  # fmt: skip
Grammar = Literal[
    "lead", "filler", "and", "or", "then", "not", "how", "question", "describes", "it", "them", "that", "the", "every",
    "inside", "source", "into", "object", "except", "about", "neutral", "before", "after", "must", "manner", "exactly",
    "one", "informed",
]  # fmt: skip
Topic = Literal[
    "file", "files", "folder", "document", "landmark", "workspace", "home", "system", "code", "attribute", "machine",
    "harmful", "web", "live", "history", "skill", "channel", "recurring", "later", "now", "changed",
    "overview", "listing", "job", "trouble", "title", "anew", "attachment",
]  # fmt: skip
Filter = Literal[
    "named", "starting", "ending", "containing", "defined", "used", "line", "first", "more", "less", "ago",
    "newest", "oldest", "largest", "smallest", "empty", "tree", "count", "end", "size",
]  # fmt: skip
Measure = Literal["number", "seconds", "period", "bytes"]
Tag = Verb | Grammar | Topic | Filter | Measure | Literal["kind", "alias"]


class OrderShapes(Record):
    """What tells an order whose verb is not listed. `-ing` is an ending, and `!ring` an exception to the endings."""

    no_order: TermList = ""
    """Words that may open a sentence and ask for no change: "hello", "my", "recommend"."""
    no_verb: TermList = ""
    """Forms that no order has."""
    adverb: TermList = ""
    """What may stand before the verb."""
    statement: TermList = ""
    """Pronouns and verbs that make their clause a statement: "I", "is"."""
    request: TermList = ""
    """The `lead` words after which any word is a verb."""
    particle: TermList = ""
    """What follows only a verb: "up", "me"."""
    wish: TermList = ""
    """Beside a file's name, these ask for a change: "needs", "want"."""
    ending: TermList = ""
    """Where verbs come last, what makes a word an order."""


class HabitWords(Record):
    """For telling whether two requests are one habit. Each term is one word."""

    small: TermList = ""
    """What says nothing about which habit is meant, beside the grammar under `words`."""
    refusal: TermList = ""
    """What calls a habit off, beside `not` and `except`."""
    clause: TermList = ""
    """What opens a clause after a verb, and so shows that the verb is no noun."""


class Language(Record):
    version: Literal[1]
    verb_position: Literal["first", "last", "any"]
    """Where in its clause a verb stands when it gives an order; `any` if its form alone tells."""
    verbs: dict[Verb, TermList]
    """A verb may be in several lists. One that is also `passive` gives an order only after a `must` word."""
    endings: dict[Grammar, TermList] = Field(default_factory=dict)
    """What may follow a verb. Where verbs come last, only a verb with an ending gives an order.

    `lead` makes it an order; `then`, `before`, `not` and `how` say more; `describes` makes it none.
    """
    words: dict[Grammar | Topic | Filter, TermList] = Field(default_factory=dict)
    """A `neutral` phrase keeps its words from meaning anything else."""
    measures: dict[Measure, dict[int, TermList]] = Field(default_factory=dict)
    """For each kind, from an amount to its words."""
    kinds: dict[str, TermList] = Field(default_factory=dict)
    """From extensions, separated by spaces, to the words for such files."""
    aliases: dict[str, TermList] = Field(default_factory=dict)
    """From a word that file names often hold to other words for it."""
    orders: OrderShapes = Field(default_factory=OrderShapes)
    topics: dict[TopicWord, TermList] = Field(default_factory=dict)
    """The words that ask for logs, the machine, jobs, skills and git."""
    habits: HabitWords = Field(default_factory=HabitWords)
    notes: NoteWords = Field(default_factory=NoteWords)
