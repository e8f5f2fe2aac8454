"""Weighs what a note shares with a question in meaning and in words. Standard library only."""

from collections.abc import Sequence
from typing import NamedTuple

# Chosen on the tuning part of benchmarks/brain_meaning.toml.
WORDS_WEIGHT = 0.3
ENOUGH = 0.27
ENOUGH_WORDS = 0.7
"""A note with this share of the words is a hit whatever the model thinks, and before it is embedded."""
_CROWD, _LEAD, _SURELY_ENOUGH = 10, 0.1, 0.5


class NearNote(NamedTuple):
    path: str
    digest: int
    """Of its closest chunk. The note counts as near only while it still has that chunk."""
    closeness: float


def needed(near: Sequence[NearNote]) -> float:
    """The score of a hit. The more notes there are, the closer some are by chance, as those behind them show."""
    crowd = near[_CROWD].closeness if len(near) > _CROWD else 0
    return max(ENOUGH, min(crowd + _LEAD, _SURELY_ENOUGH))


def score(closeness: float, match: float, least: float) -> float:
    """0 where the note is no hit. `match` is its share of the question's words, and `least` is what is `needed`."""
    # Squared, since one shared word of three is as a rule chance.
    fused = (max(closeness, ENOUGH) if match >= ENOUGH_WORDS else closeness) + WORDS_WEIGHT * match**2
    return fused if fused >= least or match >= ENOUGH_WORDS else 0
