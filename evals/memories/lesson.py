"""A proposed entry for Hermes's memory, and the checks that it must pass."""

import hashlib
import re
from typing import Literal, Self

from pydantic import Field

from ...execution.installed.memory import MemoryFile, passes_scan
from ...planner.records import Record
from ...policy.secrets.redaction import MASK, holds_secret, redact

MAX_ENTRY_CHARS = 300
MAX_SOURCES = 10
LessonKind = Literal["rejection", "command", "request"]
# What the agent wrote is quoted only if it is a few plain words or a path, which cannot carry a sentence or a pipeline.
_PLAIN_WORD = re.compile(r"[\w./~=:@+-]{1,60}")
MAX_WORDS = 6
# A token that a person pasted into a sentence has no name beside it.
_LONG_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


class Lesson(Record):
    id: str
    kind: LessonKind
    file: MemoryFile
    text: str
    receipts: tuple[str, ...]
    """Those behind it, newest first. A turn from before the layer was on has none."""
    sessions: tuple[str, ...] = ()
    times: int
    gist: tuple[str, ...] = Field(default=(), exclude=True)
    """An entry that holds all of these says the same already."""
    habit: str | None = Field(default=None, exclude=True)
    """The recipe that reads ahead for this request, if the entry names nothing that a recipe cannot do."""

    @classmethod
    def of(
        cls, kind: LessonKind, file: MemoryFile, text: str, gist: list[str], receipts: list[str], sessions: list[str]
    ) -> Self:
        return cls(
            id=f"memory-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}",
            kind=kind,
            file=file,
            text=text,
            receipts=tuple(receipts[:MAX_SOURCES]),
            sessions=tuple(sessions[:MAX_SOURCES]),
            times=max(len(receipts), len(sessions)),
            gist=tuple(gist),
        )

    def is_valid(self) -> bool:
        text = self.text
        has_secret = MASK in redact(text) or holds_secret(text) or _LONG_RANDOM.search(text)
        is_one_short_line = len(text) <= MAX_ENTRY_CHARS and text.isprintable() and "§" not in text
        return is_one_short_line and not has_secret and passes_scan(text)

    def is_said_in(self, entry: str) -> bool:
        return all(f" {_words(part)} " in f" {_words(entry)} " for part in self.gist)


def is_plain(quoted: str) -> bool:
    words = quoted.split(" ")
    return len(words) <= MAX_WORDS and "://" not in quoted and all(map(_PLAIN_WORD.fullmatch, words))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+(?:[-./]\w+)*", text.casefold()))
