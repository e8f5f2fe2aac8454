"""Finds the agent that is running a turn, since no hook is told a session's tools before its briefing is stored.

The config does not settle them: an option, a cron job and a slash command can each change them.
"""

import sys
from typing import Any

from .outgoing_request import offered_tools


def session_tools(session_id: str) -> frozenset[str] | None:
    """The session's tools, or None if they cannot be known. Call it in `pre_llm_call`."""
    tools = getattr(_agent_of(session_id), "tools", None)
    return None if tools is None else offered_tools({"tools": tools})


def added_system_prompt(session_id: str) -> str:
    """What Hermes adds to the system prompt, such as the skills that `hermes --skills` preloads."""
    return str(getattr(_agent_of(session_id), "ephemeral_system_prompt", None) or "")


def _agent_of(session_id: str) -> Any:
    # Later releases publish this, and have imported it to run the turn.
    published = getattr(sys.modules.get("agent.subagent_lifecycle"), "get_active_subagent_parent", None)
    agent = (published and published()) or _caller()
    return agent if getattr(agent, "session_id", None) == session_id else None


def _caller() -> Any:
    """Finds the agent on the stack. 0.19.0 publishes no way, but calls its hooks from the turn itself."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "run_conversation":
        frame = frame.f_back
    return frame and frame.f_locals.get("agent")
