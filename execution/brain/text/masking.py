"""Masks a note's secrets: those of any briefing, and those in tables, where a value stands apart from its name."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from ....policy.redaction import MASK, mask_private_keys, redact

# A table need not have outer bars.
_TABLE = re.compile(r"^(?:[^|\n]*+\|[^\n]*+(?:\n|\Z))++", re.MULTILINE)
_RULE = re.compile(r"[\s>|:]*+-[\s|:-]*+")
_BAR = re.compile(r"(?<!\\)\|")
_NOT_OF_A_NAME = re.compile(r"[\W_]+")
_MAX_NAME_CHARS = 60


def masked(text: str, narrow: Callable[[str], str] = str) -> str:
    """Keys and tables come first, since a part of either cannot be recognised alone."""
    # Text from a Mac may hold 비밀번호 as single letters, which no pattern would know.
    text = mask_private_keys(unicodedata.normalize("NFC", text))
    return redact(narrow(_TABLE.sub(_mask_table, text) if "|" in text else text))


def _mask_table(table: re.Match[str]) -> str:
    """Cells below a secret's name, and in a table of two columns those beside one."""
    rows = table[0].split("\n")
    # A later row of dashes is only a row of empty cells.
    rule = next((number for number, row in enumerate(rows) if _RULE.fullmatch(row)), -1)
    secret_columns: set[int] = set()
    for number, row in enumerate(rows):
        if number == rule:
            continue
        margin, cells, end = _split(row)
        if number == rule - 1:
            secret_columns = {column for column, cell in enumerate(cells) if _names_a_secret(cell)}
            continue
        is_pair = len(cells) == 2 and (margin or 0 < rule < number)
        if is_pair and _names_a_secret(cells[0]):
            cells[1] = _blanked(cells[1])
        kept = (_blanked(cell) if column in secret_columns else cell for column, cell in enumerate(cells))
        rows[number] = "|".join([*margin, *kept, *end])
    return "\n".join(rows)


def _split(row: str) -> tuple[list[str], list[str], list[str]]:
    """What is before the first bar, the cells, and what is after the last."""
    parts = _BAR.split(row)
    first = 0 if parts[0].replace(">", "").strip() else 1
    last = len(parts) if parts[-1].strip() else len(parts) - 1
    return parts[:first], parts[first:last], parts[max(first, last) :]


def _blanked(cell: str) -> str:
    return f" {MASK} " if cell.strip() else cell


@lru_cache(maxsize=256)
def _names_a_secret(cell: str) -> bool:
    name = _NOT_OF_A_NAME.sub("", cell).lower()
    return len(name) <= _MAX_NAME_CHARS and redact(f"{name}: x").endswith(MASK)
