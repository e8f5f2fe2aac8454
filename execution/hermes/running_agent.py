"""Learns a session's tools from the agent that is running its turn.

No hook is told them before the briefing is stored, and the config does not settle them: an option, a cron job and a
slash command can each change them. So the agent is looked for among the calls under way, and only looked at.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any


def session_tools(session_id: str, turn_id: str) -> frozenset[str] | None:
    """None if they cannot be known."""
    agent = _agent_of(session_id, turn_id)
    return frozenset(agent.valid_tool_names) if agent else None


def added_system_prompt(session_id: str, turn_id: str) -> str:
    """It holds the skills that `hermes --skills` preloads."""
    return str(getattr(_agent_of(session_id, turn_id), "ephemeral_system_prompt", None) or "")


def _agent_of(session_id: str, turn_id: str) -> Any:
    for agent in _running_agents():
        is_this_turn = getattr(agent, "_current_turn_id", turn_id) == turn_id
        if is_this_turn and getattr(agent, "session_id", None) == session_id and hasattr(agent, "valid_tool_names"):
            return agent
    return None


def _running_agents() -> Iterator[Any]:
    yield from _agents_above(sys._getframe())
    # Later releases run a hook on a thread of its own, while the turn's thread waits.
    for frame in sys._current_frames().values():
        yield from _agents_above(frame)


def _agents_above(frame: FrameType | None) -> Iterator[Any]:
    while frame:
        if frame.f_code.co_name == "run_conversation":
            variables = frame.f_locals
            yield variables.get("agent") or variables.get("self")
        frame = frame.f_back
