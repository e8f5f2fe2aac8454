"""How far each capability is trusted."""

from collections.abc import Mapping
from typing import Literal

Rung = Literal["shadow", "rehearse", "brief", "propose", "act", "trust"]
READ_RUNGS: tuple[Rung, ...] = ("shadow", "rehearse", "brief")

STARTING_RUNGS: Mapping[str, Rung] = {
    "read_file": "brief",
    "search_files": "brief",
    "search_notes": "brief",
    "read_note": "brief",
    "session_search": "rehearse",
}


def read_rung(capability: str, rungs: Mapping[str, Rung]) -> Rung:
    """Names match whole. Anything unknown, and any rung meant for writes, means `shadow` for a read."""
    rung = rungs.get(capability, "shadow")
    return rung if rung in READ_RUNGS else "shadow"
