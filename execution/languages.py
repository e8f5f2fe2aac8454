"""Loads the planner's vocabulary, since the planner itself does no I/O."""

from functools import cache

from ..planner.graph import Strategy
from ..planner.rules.strategy import plan


@cache
def rule_strategy() -> Strategy:
    return plan
