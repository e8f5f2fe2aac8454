"""A recipe: a habit as it is stored, with the requests that it answers to and the reads that follow them."""

import posixpath
import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field

from ..calls import Call
from ..evidence import Evidence, Request
from ..graph import Plan, Task
from ..records import Record, StoredCall

FACT = "recipe"
RULE_PREFIX = "recipe-"
ANY_NUMBER = "{n}"
MAX_READS = 8
MAX_REQUEST_CHARS = 8_000

_NUMBER = re.compile(r"\d[\d:/.-]*")
_APOSTROPHES = str.maketrans("", "", "'’")
# Only at a word's ends, and a dot only after it: `a.md`, `.env` and `c#` stay what they are.
_BEFORE, _AFTER = '"“”«»(「¿¡', '"“”«»)」.,!?;:。、'
_COURTESY = {"hey", "hi", "please", "pls", "thanks"}


def plain_text(text: str) -> str:
    """A request without its letter case, spacing, punctuation, and any courtesy at either end."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_APOSTROPHES)
    words = [word for raw in plain.split() if (word := raw.lstrip(_BEFORE).rstrip(_AFTER))]
    telling = [index for index, word in enumerate(words) if word not in _COURTESY]
    return " ".join(words[telling[0] : telling[-1] + 1] if telling else words)


def is_number(word: str) -> bool:
    """A count, a date or a time."""
    return _NUMBER.fullmatch(word) is not None


def as_task(read: Call, id: str, recipe: str = "") -> Task:
    rule, reason = RULE_PREFIX + recipe, f"recipe {recipe}"
    return Task(id=id, capability=read.tool, arguments={**read.arguments}, effect="read", rule_id=rule, reason=reason)


class Recipe(Record):
    id: str = Field(pattern=r"^[a-z0-9-]{1,32}$")
    request: Annotated[str, AfterValidator(plain_text), Field(min_length=1)]
    """Without `examples`, the only `plain_text` that it answers to, in which `{n}` stands for any number."""
    cwd: Annotated[str, AfterValidator(posixpath.normpath)] | None = None
    """None, where the record names no directory, lets it apply in any."""
    reads: tuple[StoredCall, ...] = Field(min_length=1, max_length=MAX_READS)
    keywords: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    similarity: float = Field(default=1, ge=0, le=1)
    """How alike a request with the keywords must be to one of the examples. See `RequestPattern`."""
    is_complete: bool = Field(default=False, alias="is_whole_opening")
    """As a rule the agent read nothing else, so a briefed turn that still begins with reads counts against it."""

    def answers_to(self, words: list[str], cwd: str) -> bool:
        own = self.request.split(" ")
        if self.cwd not in (None, cwd) or len(own) != len(words):
            return False
        return all(a == b or (a == ANY_NUMBER and is_number(b)) for a, b in zip(own, words, strict=True))


def complete_recipes(evidence: Evidence) -> set[str]:
    """The rule ids of this turn's recipes that are as a rule all that the agent begins with."""
    found = map(Recipe.model_validate_json, evidence.texts(FACT))
    return {RULE_PREFIX + recipe.id for recipe in found if recipe.is_complete}


def plan(request: Request, evidence: Evidence) -> Plan:
    """The reads of the recipes in the evidence, less the files that the conversation holds unchanged."""
    held = {file.path for file in evidence.held if file.whole and not file.stale}
    tasks: list[Task] = []
    known: list[str] = []
    for recipe in map(Recipe.model_validate_json, evidence.texts(FACT)):
        for read in recipe.reads:
            task = as_task(read, f"t{len(tasks) + 1}", recipe.id)
            if read.tool == "read_file" and read.path in held:
                known.append(read.path)
            elif read.tool == "skill_view" and read.arguments.get("name") in evidence.texts("loaded_skill"):
                continue
            elif all((other.capability, other.arguments) != (task.capability, task.arguments) for other in tasks):
                tasks.append(task)
    return Plan(tasks=tuple(tasks[: 2 * MAX_READS]), known=tuple(known))
