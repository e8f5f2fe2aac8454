"""Tells Hermes that a briefed skill was used, as `/SKILL` does. Its curator archives a skill that seems unused."""

from ..turn.briefing import locate
from .internals import internal


def count_uses(briefing: str) -> None:
    for item in (item for found in locate(briefing) for item in found.items):
        if item.capability == "skill_view" and (count := internal("tools.skill_usage", "bump_use")):
            count(item.arguments.get("name"))
