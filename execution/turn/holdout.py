"""Keeps some turns unbriefed for comparison. Only they show whether a briefing helps, or should be demoted."""

import secrets
from math import sqrt
from typing import NamedTuple

from ...policy.authority.thresholds import Z_95
from ..receipts.store import ReceiptStore

HELD_OUT = "held out as a control: planned, and not briefed"
FIRST_TURNS = 20
WHILE_UNCLEAR = 0.1
ONCE_CLEAR = 0.02
TURNS_PER_ARM = 30
# With this many, an effect that still cannot be told from none is too small to be worth more controls.
_ENOUGH_CONTROLS = 200
_DRAWS_PER_LOOK = 25
_ARMS = """SELECT arm, count(*), avg(model_calls), avg(1.0 * model_calls * model_calls) FROM turns
    WHERE holdout > 0 AND outcome = 'completed' AND model_calls > 0 GROUP BY arm"""
# Not `random`: an agent that seeds it would get the same lot in every process.
_LOTS = secrets.SystemRandom()


class Arm(NamedTuple):
    turns: int
    mean: float
    mean_square: float

    @property
    def variance_of_mean(self) -> float:
        return max(self.mean_square - self.mean**2, 0) / (self.turns - 1)


class Draw(NamedTuple):
    arm: str
    """`briefed` or `holdout`."""
    share: float


class Holdout:
    def __init__(self, store: ReceiptStore) -> None:
        self._store, self._share, self._draws_left = store, 0.0, 0

    def draw(self, configured: float | None) -> Draw | None:
        """Decides whether a turn is held out. It is asked before anything is read, so that the two arms are alike."""
        if configured == 0:
            return None
        share = configured or self._default_share()
        return Draw("holdout" if _LOTS.random() < share else "briefed", share)

    def _default_share(self) -> float:
        if self._draws_left <= 0:
            self._share = default_share(self._store)
            self._draws_left = _DRAWS_PER_LOOK if self._share else 0
        self._draws_left -= 1
        return self._share


def default_share(store: ReceiptStore) -> float:
    """The share of turns to hold out: none of the first, then one in ten until the answer is clear, then few."""
    if len(store.query(f"SELECT 1 FROM turns WHERE arm IS NOT NULL LIMIT {FIRST_TURNS}")) < FIRST_TURNS:
        return 0
    arms = {arm: Arm(*figures) for arm, *figures in store.query(_ARMS)}
    briefed, held = (arms.get(arm, Arm(0, 0, 0)) for arm in ("briefed", "holdout"))
    if min(briefed.turns, held.turns) < TURNS_PER_ARM:
        return WHILE_UNCLEAR
    margin = Z_95 * sqrt(briefed.variance_of_mean + held.variance_of_mean)
    return ONCE_CLEAR if abs(held.mean - briefed.mean) > margin or held.turns >= _ENOUGH_CONTROLS else WHILE_UNCLEAR
