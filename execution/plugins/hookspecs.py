"""The extension points. The built-ins use the same ones."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pluggy

from ...planner.evidence import Evidence
from ...planner.graph import Strategy
from ..evidence.situation import Situation
from ..read.reader import Reader
from ..receipts.entry import ReceiptEntry

PROJECT = "hermes_planner"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

EvidenceSource = Callable[[Situation, Evidence], Evidence]
ReceiptSink = Callable[[ReceiptEntry], object]


@hookspec
def evidence_sources() -> Sequence[EvidenceSource]:
    """Functions that are given the evidence so far, and return it with their own added."""
    raise NotImplementedError


@hookspec
def strategies() -> Sequence[Strategy]:
    """Functions that make a plan from the request and the evidence. The plans are validated, merged and judged."""
    raise NotImplementedError


@hookspec
def read_capabilities() -> Sequence[Reader]:
    """Readers, each of which runs in a confined worker once it stands above rung `shadow`."""
    raise NotImplementedError


@hookspec
def receipt_sinks(folder: Path) -> Sequence[ReceiptSink]:
    """Functions that are given every entry of a turn's receipt. `folder` is the layer's data folder."""
    raise NotImplementedError
