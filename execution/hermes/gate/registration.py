"""Keeps the write gate in the way for as long as its process lives. Standard library only.

Hermes drops a plugin's callbacks while it reloads its plugins, and later releases also when one loads too slowly.
Other conversations go on meanwhile, and their writes would simply run. Nothing public prevents that, so this patches
Hermes's table of middleware. The gate's hooks are not kept: without them it still holds every write.
"""

import json
import logging
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ....planner.capabilities.tool_names import needs_no_approval, option_in_read
from ....policy.settings.flags import Flags
from ...installed import internals
from ...installed.bypass import IN_A_HOST, is_in_a_host, refuse_outside_runtime

SLOT = "_hermes_planner_gate"
"""A reload can evict this package from `sys.modules`, so the gate is kept under a name of its own."""
Callback = Callable[..., Any]
log = logging.getLogger("hermes_planner")


class _MiddlewareTable(dict[str, list[Callback]]):
    """Hermes's table of middleware, from which the gate's cannot be missing even for an instant."""

    def __init__(self, table: dict[str, list[Callback]], gate: Any) -> None:
        super().__init__(table)
        self._gate = gate

    def get(self, kind: str, default: Any = None) -> Any:
        found, ours = list(super().get(kind, ())), getattr(self._gate, kind, None)
        return [ours, *found] if ours and ours not in found else found or default


class ClosedGate:
    """Takes the gate's place where that cannot work: reads pass, and every write is refused with the cause."""

    def __init__(self, order: str | None, cause: str) -> None:
        self._order, self._cause = order, cause

    def register(self, ctx: Any) -> None:
        ctx.register_hook("pre_tool_call", self.pre_tool_call)
        ctx.register_middleware("tool_execution", self.tool_execution)

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **_: Any) -> dict[str, str] | None:
        # Viewing a skill can run the commands in it.
        if needs_no_approval(tool_name, args) and tool_name != "skill_view" and not option_in_read(tool_name, args):
            return None
        return {"action": "block", "message": f"HELD, NOT RUN: {self._cause}. Do not retry it. Tell the user."}

    def tool_execution(self, next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **_: Any) -> Any:
        block = self.pre_tool_call(tool_name, args)
        return json.dumps({"error": block["message"]}) if block else next_call(args)

    def condition(self) -> str:
        return json.dumps({"order": self._order, "problem": self._cause})


def attach_gate(ctx: Any, order: str | None, flags: Flags) -> Any:
    """Registers the process's one gate, and gives it. Call it at each load of the plugin."""
    if SLOT not in sys.modules:
        slot = ModuleType(SLOT)
        vars(slot)["gate"] = _new_gate(order, flags)
        sys.modules[SLOT] = slot
        sys.addaudithook(_audit)
    gate = sys.modules[SLOT].gate
    # In a plugin host, Hermes's table is out of sight.
    if not is_in_a_host():
        if not isinstance(table := getattr(getattr(ctx, "_manager", None), "_middleware", None), dict):
            raise internals.Missing(internals.middleware_table.absence)
        if not hasattr(table, "_gate"):
            ctx._manager._middleware = _MiddlewareTable(table, gate)
    gate.register(ctx)
    return gate


def _new_gate(order: str | None, flags: Flags) -> Any:
    if is_in_a_host():
        return ClosedGate(order, flags.refusal or IN_A_HOST)
    try:
        from .hooks import Gate

        return Gate(order)
    except (Exception, SystemExit) as error:
        log.warning("planner: the write gate did not load, so every write is refused: %r", error)
        return ClosedGate(order, f"the write gate did not load ({error!r}), so it refuses every write")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        refuse_outside_runtime(arguments[1])
