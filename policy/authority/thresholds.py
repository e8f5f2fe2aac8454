"""What a capability's record must show to climb, and what makes it fall."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from .ladder import Rung

Z_95 = 1.96
PROMOTION_WINDOW = 100
DEMOTION_WINDOW = 50
TURNS_TO_FALL = 20
# Briefings that are mostly read again cost tokens and save none, however precise the plans are.
TAKEN_BAR = 0.5


class Bar(NamedTuple):
    turns: int
    precision: float


BARS: Mapping[Rung, Bar] = {"rehearse": Bar(20, 0.5), "brief": Bar(30, 0.7)}


class Share(NamedTuple):
    hits: int = 0
    total: int = 0
    turns: int = 0

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. A turn's tasks stand or fall together, so the sample's size is the number of turns."""
        if not self.total:
            return 0.0, 1.0
        rate, spread = self.rate, Z_95**2 / self.turns
        centre, margin = rate + spread / 2, sqrt(rate * (1 - rate) * spread + spread**2 / 4)
        return max((centre - margin) / (1 + spread), 0.0), min((centre + margin) / (1 + spread), 1.0)

    def as_json(self) -> dict[str, float | None]:
        figures = dict(zip(("rate", "low", "high"), (self.rate, *self.interval), strict=True))
        return {**{name: round(value, 4) if self.total else None for name, value in figures.items()}, **self._asdict()}


def shortfalls(precision: Share, rung: Rung) -> list[str]:
    """What a record lacks for this rung. Empty means that it clears the bar."""
    bar, low = BARS[rung], precision.interval[0]
    missing = []
    if precision.turns < bar.turns:
        missing.append(f"{bar.turns - precision.turns} more scored turns (it has {precision.turns} of {bar.turns})")
    if low < bar.precision:
        # Rounding must not make it look as if the bar were met.
        has = f" (it has {min(low, bar.precision - 0.01):.0%})" if precision.total else ""
        missing.append(f"a lower bound on precision of {bar.precision:.0%}{has}")
    return missing


def reason_to_fall(precision: Share, taken: Share, rung: Rung) -> str | None:
    """Climbing asks the interval's lower end to clear the bar and falling its upper end to miss it: no rung flaps."""
    if rung in BARS and _clearly_below(precision, BARS[rung].precision):
        return (
            f"the agent did {precision.hits} of {precision.total} planned reads in the last {precision.turns} scored "
            f"turns, clearly below the {BARS[rung].precision:.0%} that {rung} asks for"
        )
    if rung == "brief" and _clearly_below(taken, TAKEN_BAR):
        return (
            f"the agent read {taken.total - taken.hits} of {taken.total} briefed results again, in {taken.turns} turns"
        )
    return None


def _clearly_below(share: Share, bar: float) -> bool:
    return share.turns >= TURNS_TO_FALL and share.interval[1] < bar
