"""Fits a logistic regression with a ridge penalty. A few thousand sparse rows need no numerical library."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import exp
from typing import NamedTuple

PENALTY = 0.2
MAX_SWEEPS = 400


class Observation(NamedTuple):
    features: Mapping[str, float]
    happened: bool


def fit(observations: Iterable[Observation]) -> dict[str, float]:
    """By Newton's method, one weight at a time."""
    rows = Counter((tuple(sorted(each.features.items())), each.happened) for each in observations)
    columns: dict[str, list[tuple[int, float, bool, int]]] = defaultdict(list)
    for row, ((features, happened), times) in enumerate(rows.items()):
        for name, value in features:
            columns[name] += [(row, value, happened, times)] if value else []
    weights, sums = dict.fromkeys(sorted(columns), 0.0), [0.0] * len(rows)
    for _ in range(MAX_SWEEPS):
        largest = 0.0
        for name in weights:
            slope, curvature = PENALTY * weights[name], PENALTY
            for row, value, happened, times in columns[name]:
                chance = 1 / (1 + exp(-sums[row]))
                slope += times * value * (chance - happened)
                curvature += times * value * value * chance * (1 - chance)
            step = min(max(slope / curvature, -1), 1)
            weights[name] -= step
            for row, value, _, _ in columns[name]:
                sums[row] -= step * value
            largest = max(largest, abs(step))
        if largest < 0.002:
            break
    return {name: round(weight, 2) for name, weight in weights.items()}
