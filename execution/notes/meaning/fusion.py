"""Weighs what a note shares with a question in meaning and in words. Standard library only."""

from typing import NamedTuple

# Chosen on the tuning part of benchmarks/brain_meaning.toml.
WORDS_WEIGHT = 0.3
ENOUGH = 0.28
ENOUGH_WORDS = 0.7
"""A note with this share of the words is a hit whatever the model thinks, and before it is embedded."""


class NearNote(NamedTuple):
    path: str
    digest: int
    """Of its closest chunk. The note counts as near only while it still has that chunk."""
    closeness: float


def score(closeness: float, match: float) -> float:
    """0 where the note is no hit."""
    fused = closeness + WORDS_WEIGHT * match
    if match >= ENOUGH_WORDS:
        return max(closeness, ENOUGH) + WORDS_WEIGHT * match
    return fused if fused >= ENOUGH else 0
