"""How far each capability is trusted."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from .guesses import is_guess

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


def starting_rung(name: str, starting: Mapping[str, Rung]) -> Rung:
    """A guess starts at the top, since its capability's rung holds for it too."""
    return "brief" if is_guess(name) else read_rung(name, starting)


def lowest(*rungs: Rung) -> Rung:
    return min(rungs, key=READ_RUNGS.index)


def above(rung: Rung) -> Rung | None:
    return dict(pairwise(READ_RUNGS)).get(rung)


def below(rung: Rung) -> Rung | None:
    return dict(pairwise(reversed(READ_RUNGS))).get(rung)


def effective_rungs(
    starting: Mapping[str, Rung], granted: Mapping[str, Rung], recorded: Mapping[str, Rung]
) -> dict[str, Rung]:
    """The lower of what authority.toml grants and what the receipts last recorded: either narrows, both must widen."""
    starting = {**{name: starting_rung(name, {}) for name in {**granted, **recorded}}, **starting}
    views = ({**starting, **granted}, {**starting, **recorded})
    return {name: lowest(*(read_rung(name, view) for view in views)) for name in {**starting, **granted, **recorded}}
