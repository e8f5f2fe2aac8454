"""Takes a note's name, its link key and its date from its path."""

import re
import unicodedata

from ....planner.language.name_forms import name_key

SUFFIXES = (".md", ".markdown", ".txt")
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:\D{1,2}(\d\d?)\D{1,2}(\d\d?)|(\d\d)(\d\d))(?!\d)")


def folded(path: str) -> str:
    """A path in the form in which a Mac compares it, since many vaults are synced from one."""
    return unicodedata.normalize("NFC", path).lower()


def has_note_suffix(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def link_key(target: str) -> str:
    return name_key(stem(target))


def without_suffix(path: str) -> str:
    return path.rpartition(".")[0] if has_note_suffix(path) else path


def stem(path: str) -> str:
    return without_suffix(path).rpartition("/")[2]


def date_key(path: str) -> str | None:
    """The day that a daily note's path names, year first, spelled as `name_key` spells 2026-03-09."""
    for year, *rest in reversed(_DATE.findall(unicodedata.normalize("NFKC", path))):
        month, day = (int(part) for part in rest if part)
        if 1 <= month <= 12 and 1 <= day <= 31:
            return f"{year} {month:02} {day:02}"
    return None
