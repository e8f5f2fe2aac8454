"""A recipe: the reads that have followed one recurring request. It answers to that request's words and no others."""

import posixpath
import re
import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ..evidence import Evidence
from ..graph import Plan, Task
from ..records import Record
from ..request import Request

FACT = "recipe"
ANY_NUMBER = "{n}"
MAX_READS = 8
MAX_REQUEST_CHARS = 8_000

_NUMBER = re.compile(r"\d[\d:/.-]*")
_APOSTROPHES = str.maketrans("", "", "'’")
# Only at a word's ends, and a dot only after it: `a.md`, `.env` and `c#` stay what they are.
_BEFORE, _AFTER = '"“”«»(「¿¡', '"“”«»)」.,!?;:。、'
_COURTESY = {"hey", "hi", "please", "pls", "thanks"}


def wording(text: str) -> str:
    """A request without its letter case, spacing, punctuation, and any courtesy at either end."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_APOSTROPHES)
    words = [word for raw in plain.split() if (word := raw.lstrip(_BEFORE).rstrip(_AFTER))]
    telling = [index for index, word in enumerate(words) if word not in _COURTESY]
    return " ".join(words[telling[0] : telling[-1] + 1] if telling else words)


def is_number(word: str) -> bool:
    """A count, a date or a time."""
    return _NUMBER.fullmatch(word) is not None


class Read(Record):
    capability: Literal["read_file", "search_files", "session_search", "skill_view"]
    arguments: dict[str, str | int] = Field(default_factory=dict)

    @property
    def path(self) -> str:
        return str(self.arguments.get("path", "."))

    @property
    def file(self) -> str | None:
        return self.path if self.capability == "read_file" else None

    def as_task(self, id: str, recipe: str = "") -> Task:
        return Task(
            id=id,
            capability=self.capability,
            arguments={**self.arguments},
            effect="read",
            rule_id=f"recipe-{recipe}",
            reason=f"recipe {recipe}",
        )


class Recipe(Record):
    id: str = Field(pattern=r"^[a-z0-9-]{1,32}$")
    request: Annotated[str, AfterValidator(wording), Field(min_length=1)]
    """A `wording`, in which `{n}` stands for a number that varied."""
    cwd: Annotated[str, AfterValidator(posixpath.normpath)] | None = None
    """None, where the record names no directory, lets it apply in any."""
    reads: tuple[Read, ...] = Field(min_length=1, max_length=MAX_READS)

    def answers_to(self, words: list[str], cwd: str) -> bool:
        own = self.request.split(" ")
        if self.cwd not in (None, cwd) or len(own) != len(words):
            return False
        return all(a == b or (a == ANY_NUMBER and is_number(b)) for a, b in zip(own, words, strict=True))


def plan(request: Request, evidence: Evidence) -> Plan:
    """The reads of the recipes in the evidence, less the files that the conversation holds unchanged."""
    held = {file.path for file in evidence.held if file.whole and not file.stale}
    tasks: list[Task] = []
    known: list[str] = []
    for recipe in map(Recipe.model_validate_json, evidence.texts(FACT)):
        for read in recipe.reads:
            task = read.as_task(f"t{len(tasks) + 1}", recipe.id)
            if read.file and read.file in held:
                known.append(read.file)
            elif all((other.capability, other.arguments) != (task.capability, task.arguments) for other in tasks):
                tasks.append(task)
    return Plan(tasks=tuple(tasks[: 2 * MAX_READS]), known=tuple(known))
