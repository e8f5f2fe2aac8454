"""Keeps the write gate in the way for as long as its process lives, and closed whenever anything behind it fails.

This file needs only the standard library, so the gate stands before the rest has loaded.

Each call meets the gate twice. `pre_tool_call` can hold it, but loses to an earlier plugin's `approve`, which yolo
grants. So only the `tool_execution` middleware, which every call passes on its way to the tool, lets a write run. In
0.19.0 the hook comes first; in later releases it fires inside the middleware. Hermes runs the tool if the middleware
raises, so it never does.
"""

import json
import logging
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ....planner.capabilities.tool_names import needs_no_approval, option_in_read
from ...installed import internals
from ...installed.bypass import (
    COPILOT_REFUSED,
    IN_A_HOST,
    copilot_refusal,
    goes_to_copilot,
    is_in_a_host,
    refuse_outside_runtime,
)
from ..lifetime import FAILURES, lasting
from ..plugin import GATE_SLOT

if TYPE_CHECKING:
    from .hooks import GateHooks

PROBE = "planner_gate_probe"
BROKEN = (
    "HELD, NOT RUN: the write gate could not queue this call, so it holds it. Do not retry it or try another way. "
    "Reads still work. Tell the user to run `hermes planner status` and to see Hermes's log."
)
Callback = Callable[..., Any]
log = logging.getLogger("hermes_planner")


class _ToolFailure(Exception):
    """Carries what the tool itself raised past the gate's own failure boundary."""


class Gate:
    """The process's one gate. Until `load` has succeeded, reads pass and every write is refused with the cause."""

    def __init__(self, order: str | None, refusal: str | None = None) -> None:
        self.order = order
        self.plan_of: Callback = lambda turn_id: None
        self.approves: Callback = lambda turn_id, tool, arguments: None
        """The receipt of the routine's run, if a person accepted this call as one of its steps."""
        self._hooks: GateHooks | None = None
        self._why_closed = (refusal or IN_A_HOST) if is_in_a_host() else "the write gate is still loading"
        self._fault: BaseException | None = None

    def load(self, ctx: Any) -> None:
        """Loads what decides on a write. Call it at each load of the plugin."""
        if is_in_a_host():
            return
        try:
            ctx.register_middleware("llm_execution", self.llm_execution)
            from .hooks import GateHooks

            self._hooks = self._hooks or GateHooks(self)
            self._hooks.register(ctx)
        except FAILURES as error:
            self._why_closed = f"the write gate did not load ({error!r})"
            log.warning("planner: %s", self._why_closed)

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> dict[str, str] | None:
        try:
            message = self._loaded().screen(tool_name, args, ids)
        except FAILURES as error:
            message = self._refusal(tool_name, args, error)
        return {"action": "block", "message": message} if message else None

    def tool_execution(self, next_call: Callback, tool_name: str = "", args: Any = None, **ids: Any) -> Any:
        def use_tool(arguments: object) -> object:
            try:
                return next_call(arguments)
            except FAILURES as error:
                raise _ToolFailure(error) from error

        if tool_name == PROBE:
            return PROBE
        try:
            if result := self._loaded().run(tool_name, args, ids, use_tool):
                return result.for_the_model
        except _ToolFailure as failure:
            raise failure.args[0] from None
        except FAILURES as error:
            if message := self._refusal(tool_name, args, error):
                return json.dumps({"error": message})
        return next_call(args)

    def llm_execution(self, request: Any, next_call: Callback, **call: Any) -> Any:
        """Keeps an order to its budget. Middleware cannot end a turn, so a call past it waits for the order's end."""
        if goes_to_copilot(call):
            self._fault = RuntimeError(COPILOT_REFUSED)
            return copilot_refusal()
        try:
            may_call = not self.order or self._loaded().spend_call(self.order)
        except FAILURES as error:
            self._fault, may_call = error, False
            log.warning("planner: the order's model call could not be counted, so it is not made: %r", error)
        if not may_call:
            threading.Event().wait()
        return next_call(request)

    def condition(self) -> str:
        """Tells the order that started this Hermes, in JSON, what keeps the gate from doing its work, if anything."""
        try:
            problem = self._loaded().obstacle(self.order or "")
            if self._fault:
                raise self._fault
            if internals.run_tool_middleware(PROBE, {}, lambda _: None) != PROBE:
                problem = "calls do not pass through it"
        except FAILURES as error:
            problem = f"{type(error).__name__}: {error}"
        return json.dumps({"order": self.order, "problem": problem})

    def _loaded(self) -> "GateHooks":
        if not self._hooks:
            raise internals.Missing(self._why_closed)
        return self._hooks

    def _refusal(self, tool: str, arguments: object, error: BaseException) -> str | None:
        """Why a call does not run now that the gate has failed. None for a read; viewing a skill can run commands."""
        with suppress(*FAILURES):
            if needs_no_approval(tool, arguments) and tool != "skill_view":
                return option_in_read(tool, arguments)
        self._fault = error
        log.warning("planner: the gate holds a call that it could not queue: %r", error)
        return f"{BROKEN} The cause: {error}." if isinstance(error, internals.Missing) else BROKEN


class _MiddlewareTable(dict[str, list[Callback]]):
    """Hermes's table of middleware, from which the gate's cannot be missing even for an instant.

    Hermes drops a plugin's callbacks while it reloads its plugins, and later releases also when one loads too slowly.
    Other conversations go on meanwhile, and their writes would simply run. Nothing public prevents that, so this is a
    patch. The gate's hooks are not kept: without them it still holds every write.
    """

    def __init__(self, table: dict[str, list[Callback]], gate: Gate) -> None:
        super().__init__(table)
        self._gate = gate

    def get(self, kind: str, default: Any = None) -> Any:
        found, ours = list(super().get(kind, ())), getattr(self._gate, kind, None)
        return [ours, *found] if ours and ours not in found else found or default


def attach_gate(ctx: Any, order: str | None, refusal: str | None) -> Gate:
    """Puts the gate in the way, and gives it. Call it at each load of the plugin."""
    if GATE_SLOT not in sys.modules:
        sys.addaudithook(refuse_outside_runtime)
    gate = lasting(GATE_SLOT, lambda: Gate(order, refusal))
    # In a plugin host, Hermes's table is out of sight.
    if not is_in_a_host():
        if not isinstance(table := getattr(getattr(ctx, "_manager", None), "_middleware", None), dict):
            raise internals.Missing(internals.middleware_table.absence)
        if not hasattr(table, "_gate"):
            ctx._manager._middleware = _MiddlewareTable(table, gate)
    ctx.register_hook("pre_tool_call", gate.pre_tool_call)
    ctx.register_middleware("tool_execution", gate.tool_execution)
    return gate
