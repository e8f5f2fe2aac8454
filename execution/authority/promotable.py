"""Which capabilities climb the rungs for reads, and why the others do not."""

from collections.abc import Collection
from importlib.metadata import entry_points
from pathlib import Path

from ...planner.capabilities.tool_names import KNOWN_READS
from ...policy.authority.unasked import is_unasked_read
from ..read.catalog import CAPABILITIES, STARTING_RUNGS

NO_SHELL = "the layer never runs a shell command as a read, since nothing tells what one will do"


def readers(folder: Path) -> list[str]:
    """The capabilities that have a confined reader, those of installed extensions included."""
    if not entry_points(group="hermes_planner"):
        return list(STARTING_RUNGS)  # The built-in readers, without the time that loading the planner takes.
    try:
        from ..plugins.extensions import Extensions

        return list(Extensions.load((), folder, installed=True).readers)
    except Exception:  # A broken extension is when `demote` and `report` are needed most.
        return list(STARTING_RUNGS)


def why_not_promotable(capability: str, readers: Collection[str]) -> str | None:
    if capability in readers or is_unasked_read(capability):
        return None
    if capability == "terminal":
        return NO_SHELL
    if capability in CAPABILITIES and CAPABILITIES[capability].effect == "network":
        return "it needs the network, and the read side has none"
    if capability in KNOWN_READS:
        return "it has no confined reader; an extension can supply one"
    return "it counts as a write, which the layer holds only in a work order or a gated conversation"
