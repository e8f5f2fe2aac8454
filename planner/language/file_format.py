"""What a file in `languages/` holds. `docs/planner.md` has an example."""

import re
import unicodedata
from typing import Literal, Self

from pydantic import Field, model_validator

from ..records import Record

WEEKDAY_KINDS = ("weekday", "past_weekday", "weekday_of_last_week")
BUILT_IN_PARTS = ("date", "words", "tag", "year", "month", "month_name", "day", "count", "days_ago", *WEEKDAY_KINDS)
TermList = str
"""Separated by commas. `delet*` matches any ending, and `-에서` only the end of a word."""

_COMMA = re.compile("[,，、]")
TopicWord = Literal[
    "small", "ask", "when", "and", "never", "dont", "other", "why", "own", "past", "next", "mend", "search",
    "machine", "bot", "app", "hermes", "gateway", "agent", "service", "amount", "hog", "health", "slow", "running",
    "disk", "drive", "space", "ram", "memory", "cpu", "uptime", "processes", "process", "clock", "date",
    "log", "end", "lines", "trouble", "crash", "stopped", "cron", "job", "jobs", "task", "ran", "manage",
    "script", "skill", "use", "author",
    "git", "place", "uncommitted", "changes", "diff", "review", "commit", "commits", "commit_message",
    "branch",
]  # fmt: skip
Verb = Literal[
    "read", "show", "find", "judge", "create", "edit", "remove", "move", "run", "operate", "publish", "destroy",
    "send", "schedule", "remember", "keep", "convert", "list", "relay", "passive",
]  # fmt: skip
Grammar = Literal[
    "lead", "filler", "and", "or", "then", "not", "how", "question", "describes", "it", "them", "that", "the", "every",
    "inside", "source", "into", "object", "except", "about", "neutral", "before", "after", "must", "manner", "exactly",
    "one", "informed", "undone", "omits",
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


class NoteWords(Record):
    """The phrases that speak of notes, as lists of terms. In a phrase, `{name}` stands for any term of that list.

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
        """Refuses a phrase with an unknown part now. Its first use would be too late to tell its author."""
        known = set(BUILT_IN_PARTS)
        phrases = [(key, text) for key, text in self if isinstance(text, str)]
        for key, text in (*self.parts.items(), *phrases):
            if unknown := set(PART.findall(text.lower())) - known:
                raise ValueError(f"{key} uses {{{min(unknown)}}}, which is not a part above it")
            known |= {key} & self.parts.keys()
        return self


PART = re.compile(r"\{(\w+)\}")


def listed(terms: TermList) -> list[str]:
    """Each term in the form that a request's words are brought into."""
    return [
        term for part in _COMMA.split(lowered(unicodedata.normalize("NFC", terms))) if (term := " ".join(part.split()))
    ]


def lowered(text: str) -> str:
    """Lowers a text so that every character keeps its position. Only the dotted capital I would grow."""
    return text.replace("İ", "I").lower().replace("’", "'")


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
    """The words that tell whether two requests are one habit. Each term is one word."""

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
