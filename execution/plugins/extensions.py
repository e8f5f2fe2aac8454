"""Collects what the built-ins and other packages offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pluggy

from ...planner.capabilities.builtin import CAPABILITIES, Capability
from ...planner.errors import PlannerError
from ...planner.graph import Strategy
from ..notes import plugin as brain
from ..read.reader import Reader
from . import builtins, hookspecs, recipes
from .hookspecs import EvidenceSource, ReceiptSink


@dataclass(frozen=True)
class Extensions:
    """The built-ins come first in each."""

    sources: list[EvidenceSource]
    strategies: list[Strategy]
    readers: dict[str, Reader]
    sinks: list[ReceiptSink]
    capabilities: dict[str, Capability]

    @classmethod
    def load(cls, plugins: Iterable[object], folder: Path, installed: bool) -> Self:
        """`installed` adds the packages that have a `hermes_planner` entry point."""
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        for plugin in (builtins, brain, recipes, *plugins):
            manager.register(plugin)
        if installed:
            manager.load_setuptools_entrypoints(hookspecs.PROJECT)
        manager.check_pending()
        readers: dict[str, Reader] = {}
        capabilities = dict(CAPABILITIES)
        for reader in _in_order(manager.hook.read_capabilities()):
            # Else a package could take over a rung that was given to other code, or turn a write into a read.
            if reader.name in readers or (reader.name in CAPABILITIES and CAPABILITIES[reader.name].effect != "read"):
                raise PlannerError(f"an extension declares {reader.name}, a name that is taken; rename its reader")
            readers[reader.name] = reader
            capabilities[reader.name] = Capability(name=reader.name, effect="read", arguments=reader.arguments)
        return cls(
            sources=_in_order(manager.hook.evidence_sources()),
            strategies=_in_order(manager.hook.strategies()),
            readers=readers,
            sinks=_in_order(manager.hook.receipt_sinks(folder=folder)),
            capabilities=capabilities,
        )


def _in_order(answers: list[list[Any]]) -> list[Any]:
    """pluggy calls the last plugin first."""
    return [item for answer in reversed(answers) for item in answer]
