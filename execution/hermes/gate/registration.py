"""Keeps the write gate in the way for as long as its process lives. Standard library only.

Hermes drops a plugin's callbacks while it reloads its plugins, and later releases also when one loads too slowly.
Other conversations go on meanwhile, and their writes would simply run. Nothing public prevents that, so this patches
Hermes's table of middleware. The gate's hooks are not kept: without them it still holds every write.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ...installed import internals
from ...installed.bypass import is_in_a_host, refuse_outside_runtime

SLOT = "_hermes_planner_gate"
"""A reload can evict this package from `sys.modules`, so the gate is kept under a name of its own."""
Callback = Callable[..., Any]


class _MiddlewareTable(dict[str, list[Callback]]):
    """Hermes's table of middleware, from which the gate's cannot be missing even for an instant."""

    def __init__(self, table: dict[str, list[Callback]], gate: Any) -> None:
        super().__init__(table)
        self._gate = gate

    def get(self, kind: str, default: Any = None) -> Any:
        found, ours = list(super().get(kind, ())), getattr(self._gate, kind, None)
        return [ours, *found] if ours and ours not in found else found or default


def attach_gate(ctx: Any, new_gate: Callable[[], Any]) -> Any:
    """Registers the process's one gate, and gives it. Call it at each load of the plugin."""
    if SLOT not in sys.modules:
        slot = ModuleType(SLOT)
        vars(slot)["gate"] = new_gate()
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


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        refuse_outside_runtime(arguments[1])
