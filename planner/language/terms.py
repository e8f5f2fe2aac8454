"""A list of terms, as a language file spells it."""

import re
import unicodedata

TermList = str
"""Separated by commas. `delet*` matches any ending, and `-에서` only the end of a word."""

_COMMA = re.compile("[,，、]")


def listed(terms: TermList) -> list[str]:
    """Each term in the form that a request's words are brought into."""
    return [
        term for part in _COMMA.split(lowered(unicodedata.normalize("NFC", terms))) if (term := " ".join(part.split()))
    ]


def lowered(text: str) -> str:
    """Every character keeps its position. Only the dotted capital I grows when lowered."""
    return text.replace("İ", "I").lower().replace("’", "'")
