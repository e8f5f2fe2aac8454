"""Finds the built-in readers, and derives from their records the tables that others need."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from ...planner.capabilities.agent_only import AGENT_ONLY
from ...planner.capabilities.record import Capability
from ...policy.authority.ladder import Rung
from .reader import Reader

_MODULES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name != "catalog"]

BUILT_IN_READERS: Mapping[str, Reader] = {
    reader.name: reader
    for name in _MODULES
    for reader in getattr(import_module(f".{name}", __package__), "READERS", ())
}
CAPABILITIES: Mapping[str, Capability] = {**AGENT_ONLY, **BUILT_IN_READERS}
STARTING_RUNGS: Mapping[str, Rung] = {name: reader.starting_rung for name, reader in BUILT_IN_READERS.items()}
# The agent has no tool that does the same, so it could never confirm these.
NEVER_SCORED = tuple(name for name, capability in CAPABILITIES.items() if not capability.agent_tools)
