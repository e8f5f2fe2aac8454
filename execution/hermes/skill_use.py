"""Tells Hermes that a briefed skill was used, by viewing it. Its curator archives a skill that seems unused."""

import uuid

from ..evidence.briefings import locate


def count_uses(briefing: str) -> None:
    for item in (item for found in locate(briefing) for item in found.items):
        if item.capability == "skill_view":
            from tools.registry import registry

            # In a task of its own, or Hermes would tell the agent's next view that it has the text already.
            registry.dispatch("skill_view", {"name": item.arguments.get("name")}, task_id=uuid.uuid4().hex)
