"""A planner layer for Hermes Agent. Everything is imported lazily, so that off costs nothing."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .execution.hookspecs import hookimpl
    from .execution.host import Host
    from .execution.layer import Layer
    from .execution.read.files import read_allowed
    from .execution.read.protocol import Access, Finding, Passage, Skip
    from .execution.read.reader import Reader
    from .execution.turn import Turn
    from .planner.errors import PlannerError
    from .planner.evidence import Evidence, Fact
    from .planner.graph import Plan, Ref, Task
    from .planner.records import Record
    from .planner.request import Request

_HOMES = {
    ".execution.hookspecs": ("hookimpl",),
    ".execution.host": ("Host",),
    ".execution.layer": ("Layer",),
    ".execution.read.files": ("read_allowed",),
    ".execution.read.protocol": ("Access", "Finding", "Passage", "Skip"),
    ".execution.read.reader": ("Reader",),
    ".execution.turn": ("Turn",),
    ".planner.errors": ("PlannerError",),
    ".planner.evidence": ("Evidence", "Fact"),
    ".planner.graph": ("Plan", "Ref", "Task"),
    ".planner.records": ("Record",),
    ".planner.request": ("Request",),
}
__all__ = [
    "Access",
    "Evidence",
    "Fact",
    "Finding",
    "Host",
    "Layer",
    "Passage",
    "Plan",
    "PlannerError",
    "Reader",
    "Record",
    "Ref",
    "Request",
    "Skip",
    "Task",
    "Turn",
    "hookimpl",
    "read_allowed",
    "register",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def register(ctx: Any) -> None:
    """Hermes calls this when it loads the plugin."""
    from .ops.plugin import arm_gate, register_commands, register_hooks
    from .policy.flags import Flags

    flags = Flags(os.environ)
    arm_gate(ctx, flags)  # First, so that no later failure can leave it unarmed.
    register_commands(ctx)
    if flags.on("SHADOW"):
        register_hooks(ctx, flags)
