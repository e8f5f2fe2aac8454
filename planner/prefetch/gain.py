"""Chooses what to read ahead by expected gain, counted in model calls."""

from collections.abc import Mapping, Sequence
from math import exp, prod

from .candidates import TREE, Candidate

Weights = Mapping[str, float]

# A model call resends about 54,000 characters, and a needless one stays for some ten calls, mostly cached.
CHARS_PER_CALL = 20_000
# Beside that, a wrong file misleads, however short it is. A listing hardly does.
WRONG_FILE_COST = 1
WRONG_TREE_COST = 0.05
LIKELY = 0.7
MAX_GUESSES = 8
ITEM_CHARS = 80
BUDGET_CHARS = 9_700


def probability(features: Mapping[str, float], weights: Weights) -> float:
    """That the agent reads it before it does anything else: a logistic regression."""
    return 1 / (1 + exp(-sum(weights.get(name, 0) * value for name, value in features.items())))


def choose(candidates: Sequence[Candidate], weights: Weights) -> list[Candidate]:
    """What is asked for and likely, and beside it whatever adds most to the expected gain."""
    chance = {each.path: probability(each.features, weights) for each in candidates}
    ranked = sorted(candidates, key=lambda each: -chance[each.path])
    asked = [each for each in ranked if each.is_asked_for and chance[each.path] >= LIKELY]
    guesses = [each for each in ranked if each.path != TREE and each not in asked]
    tree = [each for each in ranked if each.path == TREE and each not in asked]
    options = [[*asked, *guesses[:count], *listing] for count in range(MAX_GUESSES + 1) for listing in ([], tree)]
    fitting = [option for option in options[1:] if sum(each.size + ITEM_CHARS for each in option) <= BUDGET_CHARS]
    best = max([asked, *fitting], key=lambda option: _gain(option, chance))
    return [each for each in candidates if each in best]


def _gain(chosen: Sequence[Candidate], chance: Mapping[str, float]) -> float:
    """A round of reads is saved only if none is left out. The agent lists first, and opens files in the next round."""
    paths = {each.path for each in chosen}
    covered = prod(1 - p for path, p in chance.items() if path not in paths and path != TREE)
    needed = 1 - prod(1 - chance[each.path] for each in chosen if each.path != TREE)
    lists = chance.get(TREE, 0)
    saved = lists + covered * needed if TREE in paths else (1 - lists) * covered * needed
    return saved - sum((1 - chance[each.path]) * _cost_if_needless(each) for each in chosen)


def _cost_if_needless(candidate: Candidate) -> float:
    return candidate.size / CHARS_PER_CALL + (WRONG_TREE_COST if candidate.path == TREE else WRONG_FILE_COST)
