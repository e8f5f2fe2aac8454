"""What a capability's record must show for a promotion, and what demotes it."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from .ladder import Rung

Z_95 = 1.96
PROMOTION_WINDOW = 100
DEMOTION_WINDOW = 50
MIN_DEMOTION_TURNS = 20
# Briefings that are mostly read again cost tokens and save none, however precise the plans are.
TAKEN_THRESHOLD = 0.5
MIN_PAYING_TURNS = 10
# The gain is an estimate, and a wrong file can also mislead.
PAYING_MARGIN = 1.5


class Threshold(NamedTuple):
    turns: int
    precision: float


THRESHOLDS: Mapping[Rung, Threshold] = {"rehearse": Threshold(20, 0.5), "brief": Threshold(30, 0.7)}


class Share(NamedTuple):
    hits: int = 0
    total: int = 0
    turns: int = 0

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval. A turn's tasks hit or miss together, so the sample's size is the number of turns."""
        if not self.total:
            return 0.0, 1.0
        rate, spread = self.rate, Z_95**2 / self.turns
        centre, margin = rate + spread / 2, sqrt(rate * (1 - rate) * spread + spread**2 / 4)
        return max((centre - margin) / (1 + spread), 0.0), min((centre + margin) / (1 + spread), 1.0)

    def as_json(self) -> dict[str, float | None]:
        figures = dict(zip(("rate", "low", "high"), (self.rate, *self.interval), strict=True))
        return {**{name: round(value, 4) if self.total else None for name, value in figures.items()}, **self._asdict()}


def shortfalls(precision: Share, rung: Rung) -> list[str]:
    """What a record lacks for this rung. Empty means that it meets the threshold."""
    threshold, low = THRESHOLDS[rung], precision.interval[0]
    missing = []
    if precision.turns < threshold.turns:
        missing.append(
            f"{threshold.turns - precision.turns} more scored turns (it has {precision.turns} of {threshold.turns})"
        )
    if low < threshold.precision:
        # Rounding must not make it look as if the threshold were met.
        has = f" (it has {min(low, threshold.precision - 0.01):.0%})" if precision.total else ""
        missing.append(f"a lower bound on precision of {threshold.precision:.0%}{has}")
    return missing


def pays(precision: Share, tokens_saved: float, tokens_wasted: float) -> bool:
    """Whether a history speaks for briefing a guess. One that would then demote itself is not offered."""
    would_stay = (
        precision.rate >= THRESHOLDS["rehearse"].precision and precision.interval[1] >= THRESHOLDS["brief"].precision
    )
    return precision.turns >= MIN_PAYING_TURNS and would_stay and tokens_saved > PAYING_MARGIN * tokens_wasted


def demotion_reason(precision: Share, taken: Share, rung: Rung) -> str | None:
    """Why a read should lose its rung, or None. It goes by the interval's upper end, so that no rung flaps."""
    if rung in THRESHOLDS and _clearly_below(precision, THRESHOLDS[rung].precision):
        return (
            f"the agent did {precision.hits} of {precision.total} planned reads in the last {precision.turns} scored "
            f"turns, clearly below the {THRESHOLDS[rung].precision:.0%} that {rung} asks for"
        )
    if rung == "brief" and _clearly_below(taken, TAKEN_THRESHOLD):
        return (
            f"the agent read {taken.total - taken.hits} of {taken.total} briefed results again, in {taken.turns} turns"
        )
    return None


def _clearly_below(share: Share, threshold: float) -> bool:
    return share.turns >= MIN_DEMOTION_TURNS and share.interval[1] < threshold
