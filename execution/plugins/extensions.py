"""Collects what the built-ins and other packages offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pluggy

from ...planner.capabilities.agent_only import AGENT_ONLY
from ...planner.capabilities.record import Capability
from ...planner.errors import PlannerError
from ...planner.evidence import Evidence, Request
from ...planner.graph import Plan, Strategy, Task
from ..evidence.conversation import ConversationSource
from ..evidence.languages import rule_strategy
from ..evidence.surroundings import surroundings_source
from ..evidence.workspace import WorkspaceSource
from ..read.catalog import BUILT_IN_READERS
from ..read.reader import Reader
from . import hookspecs, recipes
from . import notes as brain
from .hookspecs import EvidenceSource, ReceiptSink, hookimpl


class _BuiltIns:
    @hookimpl
    def evidence_sources(self) -> list[EvidenceSource]:
        return [WorkspaceSource(), ConversationSource(), surroundings_source]

    @hookimpl
    def strategies(self) -> list[Strategy]:
        return [rule_strategy()]

    @hookimpl
    def read_capabilities(self) -> list[Reader]:
        return list(BUILT_IN_READERS.values())


@dataclass(frozen=True)
class Extensions:
    """All that the hooks offer. The built-ins come first in each list."""

    sources: list[EvidenceSource]
    strategies: list[Strategy]
    readers: dict[str, Reader]
    sinks: list[ReceiptSink]
    """Beside the store."""
    capabilities: dict[str, Capability]

    @classmethod
    def load(cls, plugins: Iterable[object], folder: Path, installed: bool) -> Self:
        """Asks every plugin. `installed` adds the packages that have a `hermes_planner` entry point."""
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        for plugin in (_BuiltIns(), brain, recipes, *plugins):
            manager.register(plugin)
        if installed:
            manager.load_setuptools_entrypoints(hookspecs.PROJECT)
        manager.check_pending()
        readers: dict[str, Reader] = {}
        for reader in _in_order(manager.hook.read_capabilities()):
            # Else a package could take over a rung that was given to other code, or turn a write into a read.
            if reader.name in readers or (reader.name in AGENT_ONLY and AGENT_ONLY[reader.name].effect != "read"):
                raise PlannerError(f"an extension declares {reader.name}, a name that is taken; rename its reader")
            readers[reader.name] = reader
        wanting = [reader for reader in readers.values() if reader.wanted]
        return cls(
            sources=_in_order(manager.hook.evidence_sources()),
            strategies=[*_in_order(manager.hook.strategies()), *(partial(_wanted_reads, reader) for reader in wanting)],
            readers=readers,
            sinks=_in_order(manager.hook.receipt_sinks(folder=folder)),
            capabilities={**AGENT_ONLY, **readers},
        )


def _wanted_reads(reader: Reader, request: Request, evidence: Evidence) -> Plan:
    """A reader's `wanted`, as a strategy."""
    wanted = enumerate(reader.wanted(request, evidence) if reader.wanted else ())
    read = {"capability": reader.name, "effect": "read", "reason": "the request calls for it"}
    return Plan(tasks=tuple(Task.model_validate({**read, "id": str(id), "arguments": given}) for id, given in wanted))


def _in_order(answers: list[list[Any]]) -> list[Any]:
    """Joins the hooks' answers in the order of their plugins. pluggy calls the last one first."""
    return [item for answer in reversed(answers) for item in answer]
