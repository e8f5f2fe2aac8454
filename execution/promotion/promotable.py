"""Says which names are reads, which reads can be promoted, and why the others cannot."""

from collections.abc import Collection
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path

from ...planner.capabilities.tool_names import BOOKKEEPING, KNOWN_READS
from ...planner.errors import PlannerError
from ...policy.authority.ladder import UNASKED_READS, is_unasked_read, split_traffic
from ...policy.authority.writes import usual_risk
from ..authority.state import at_most
from ..read.catalog import CAPABILITIES, STARTING_RUNGS
from ..receipts.store import ReceiptStore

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
    capability = split_traffic(capability)[0]
    if capability in readers or is_unasked_read(capability):
        return None
    if capability == "terminal":
        return NO_SHELL
    if capability in CAPABILITIES and CAPABILITIES[capability].effect == "network":
        return "it needs the network, and the read side has none"
    if capability in KNOWN_READS:
        return "it has no confined reader; an extension can supply one"
    return "it counts as a write, which the layer holds only in a work order or a gated conversation"


def is_read(capability: str, folder: Path) -> bool:
    """Whether a name is a read's. Any other counts as a write, so a misspelt one is an error."""
    capability = split_traffic(capability)[0]
    if capability in KNOWN_READS or capability in at_most(folder).rungs or is_unasked_read(capability):
        return True
    if capability in BOOKKEEPING or capability == "think":
        raise PlannerError(f"{capability} has no rung: it touches nothing outside the conversation")
    if capability in CAPABILITIES:
        return False
    if capability in (installed := readers(folder)):
        return True
    if meant := get_close_matches(
        capability.strip().lower(), [*CAPABILITIES, *installed, *UNASKED_READS], n=1, cutoff=0.85
    ):
        raise PlannerError(f"no capability is named {capability!r}; did you mean {meant[0]}?")
    if capability.partition(":")[0] in KNOWN_READS or not _may_be_a_tool(capability, folder):
        raise PlannerError(f"no capability is named {capability!r}; `report` lists them, and `pause` stops all reads")
    return False


def _may_be_a_tool(name: str, folder: Path) -> bool:
    """Whether some plugin may have this tool. A lone word such as `notes` is a slip, unless a receipt has it."""
    try:
        return "_" in name or usual_risk(name) != "unknown" or any(ReceiptStore(folder).newest_first(name))
    except PlannerError:
        return True
