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
    """Each is given the evidence so far, and returns it with its own added."""
    raise NotImplementedError


@hookspec
def strategies() -> Sequence[Strategy]:
    """Each makes a plan from the request and the evidence. The plans are validated, merged and judged."""
    raise NotImplementedError


@hookspec
def read_capabilities() -> Sequence[Reader]:
    """Each runs in the confined worker, once its capability stands above rung `shadow`."""
    raise NotImplementedError


@hookspec
def receipt_sinks(folder: Path) -> Sequence[ReceiptSink]:
    """Each is given every entry of a turn's receipt. `folder` is the layer's data folder."""
    raise NotImplementedError
