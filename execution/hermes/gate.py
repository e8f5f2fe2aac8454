"""The write gate. It needs only the standard library, and holds a write whenever anything behind it fails.

Each call meets it twice. `pre_tool_call` holds it early, but loses to an earlier plugin's `approve`, which yolo
grants. So only the `tool_execution` middleware, which every call passes on its way to the tool, lets a write run.
Hermes runs the tool if either of them raises, so neither does.
"""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ...planner.tool_names import UNGATED, option_in_read
from .gate_bypass import COPILOT_REFUSED, copilot_refusal, goes_to_copilot

if TYPE_CHECKING:
    from ...planner.graph import Plan
    from .gate_session import Sessions

PROBE = "planner_gate_probe"
BROKEN = (
    "HELD, NOT RUN: the write gate could not queue this call, so it holds it. Do not retry it or try another way. "
    "Reads still work. Tell the user to run `hermes planner status` and to see Hermes's log."
)
# Hermes unwraps each valid `tool_call` before any hook sees it, so one that arrives here leads to no tool.
_MISDIRECTED = (
    "NOT RUN: tool_call takes the name of a tool that tool_search found, and its arguments as an object. "
    "Call any other tool directly."
)
_FAILURES = (Exception, SystemExit)
# In a parallel batch, Hermes sends one call through the middleware twice, one pass inside the other.
_admitted: ContextVar[object] = ContextVar("planner_admitted", default=None)
log = logging.getLogger("hermes_planner")


def arm(ctx: Any, gate: Gate) -> Gate:
    ctx.register_hook("pre_tool_call", gate.pre_tool_call)
    ctx.register_middleware("tool_execution", gate.tool_execution)
    ctx.register_hook("pre_llm_call", gate.pre_llm_call)
    ctx.register_hook("subagent_start", gate.subagent_start)
    ctx.register_middleware("llm_execution", gate.llm_execution)
    try:
        # Now, and not on a turn's thread: two threads importing pydantic can leave Hermes a half-loaded module.
        gate.sessions()
    except _FAILURES as error:
        log.warning("planner: the gate is armed, but cannot queue what it holds: %r", error)
    return gate


class Gate:
    def __init__(self, order: str | None) -> None:
        self.plan_of: Callable[[str], Plan | None] = lambda turn_id: None
        self._order = order
        self._sessions: Sessions | None = None
        self._scripts: list[str] = []
        """The tasks in which an approved `execute_code` is running."""
        self._fault: BaseException | None = None

    def sessions(self) -> Sessions:
        if self._sessions is None:
            from .gate_session import Sessions

            self._sessions = Sessions(self._order, lambda turn_id: self.plan_of(turn_id))
        return self._sessions

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> dict[str, str] | None:
        try:
            if tool_name == "tool_call":
                return {"action": "block", "message": _MISDIRECTED}
            if self._passes(tool_name, ids):
                return None
            message = self.sessions().desk(tool_name, args, ids).screen()
        except _FAILURES as error:
            message = self._broken(error)
        return {"action": "block", "message": message} if message else None

    def tool_execution(self, next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **ids: Any) -> Any:
        if tool_name == PROBE:
            return PROBE
        if objection := _MISDIRECTED if tool_name == "tool_call" else option_in_read(tool_name, args):
            return json.dumps({"error": objection})
        if self._passes(tool_name, ids):
            if tool_name == "delegate_task" and self._order:
                _wait_for_subagents()
            return next_call(args)
        if _admitted.get() == (tool_name, ids.get("tool_call_id"), args):
            return next_call(args)
        return self._run_if_admitted(next_call, tool_name, args, ids)

    def pre_llm_call(self, **turn: Any) -> dict[str, str] | None:
        try:
            news = self.sessions().begin_turn(turn)
        except _FAILURES as error:
            log.warning("planner: could not tell the model of decisions: %r", error)
            return None
        return {"context": news} if news else None

    def subagent_start(self, **ids: Any) -> None:
        with suppress(*_FAILURES):  # The subagent is then gated as a conversation of its own.
            self.sessions().adopt(ids)

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **call: Any) -> Any:
        """Middleware cannot end a turn, so a call past an order's budget waits for the order to end this Hermes."""
        if goes_to_copilot(call):
            self._fault = RuntimeError(COPILOT_REFUSED)
            return copilot_refusal()
        try:
            may_call = not self._order or self.sessions().spend_call()
        except _FAILURES as error:
            self._broken(error)
            may_call = False
        if not may_call:
            threading.Event().wait()
        return next_call(request)

    def condition(self) -> str:
        """For the order that started this Hermes: JSON with what keeps the gate from doing its work, if anything."""
        try:
            from hermes_cli.middleware import run_tool_execution_middleware

            if self._fault:
                raise self._fault
            is_in_the_way = run_tool_execution_middleware(PROBE, {}, lambda _: None) == PROBE
            problem = self.sessions().obstacle() if is_in_the_way else "calls do not pass through it"
        except _FAILURES as error:
            problem = f"{type(error).__name__}: {error}"
        return json.dumps({"order": self._order, "problem": problem})

    def _run_if_admitted(self, next_call: Callable[[Any], Any], tool: str, args: Any, ids: dict[str, Any]) -> Any:
        with ExitStack() as stack:
            try:
                desk = self.sessions().desk(tool, args, ids)
                action = desk.admit(stack)
                if isinstance(action, str):
                    return json.dumps({"error": action})
                args = action.preview.pinned or action.call.arguments
            except _FAILURES as error:
                return json.dumps({"error": self._broken(error)})
            stack.callback(_admitted.reset, _admitted.set((tool, ids.get("tool_call_id"), args)))
            if tool == "execute_code":
                self._scripts.append(ids.get("task_id", ""))
                stack.callback(self._scripts.remove, ids.get("task_id", ""))
            result = next_call(args)
            try:
                desk.finish(action, result)
            except _FAILURES as error:
                log.warning("planner: the outcome of action %s could not be recorded: %r", action.id, error)
            return result

    def _passes(self, tool: str, ids: dict[str, Any]) -> bool:
        if tool in UNGATED:
            return tool != "skill_view" or not _skills_run_commands()
        # A script's own calls carry its task and no turn. Its source was approved whole.
        task = ids.get("task_id")
        return bool(task) and task in self._scripts and not (ids.get("turn_id") or ids.get("session_id"))

    def _broken(self, error: BaseException) -> str:
        self._fault = error
        log.warning("planner: the gate holds a call that it could not queue: %r", error)
        return BROKEN


def _skills_run_commands() -> bool:
    """With `skills.inline_shell`, viewing a skill runs the commands in it."""
    try:
        from hermes_cli.config import load_config_readonly

        return bool((load_config_readonly().get("skills") or {}).get("inline_shell"))
    except _FAILURES:
        return True


def _wait_for_subagents() -> None:
    """An order's Hermes ends with its turn, like a cron job's, so Hermes is told to delegate as it does there."""
    with suppress(*_FAILURES):
        from gateway.session_context import declare_stateless_channel

        declare_stateless_channel()
