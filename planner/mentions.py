"""Spellings in a request that might name a file or a folder."""

import re

MAX_CANDIDATES = 200
_WORD = re.compile(r"[\w~./@+-]{1,255}")


def path_candidates(text: str) -> list[str]:
    """Every spelling that might be a path or a bare name, most likely first."""
    words = dict.fromkeys(word.rstrip(".") for word in _WORD.findall(text))
    return sorted(filter(None, words), key=lambda word: "." not in word and "/" not in word)[:MAX_CANDIDATES]
