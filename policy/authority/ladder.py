"""The rungs of the ladder, which say how far each capability is trusted."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from ...planner.guesses import GUESSES
from .traffic import CHAT, split_traffic
from .unasked import is_gone, is_unasked_read

Rung = Literal["shadow", "rehearse", "brief", "propose", "act", "trust"]
READ_RUNGS: tuple[Rung, ...] = ("shadow", "rehearse", "brief")
WRITE_RUNGS: tuple[Rung, ...] = ("propose", "act", "trust")
# No step leads from a read's rungs to a write's.
_STEPS = (*pairwise(READ_RUNGS), *pairwise(WRITE_RUNGS))


def read_rung(name: str, rungs: Mapping[str, Rung]) -> Rung:
    """Names match whole. Anything unknown, and any rung meant for writes, means `shadow` for a read.

    A guess starts at `rehearse`. A habit starts at the top, since its capability's rung holds for it too, and so
    does a read in other traffic than chat.
    """
    is_bounded = is_unasked_read(name) or split_traffic(name)[1] != CHAT
    rung = rungs.get(name, "rehearse" if name in GUESSES else "brief" if is_bounded else "shadow")
    return rung if rung in READ_RUNGS else "shadow"


def lowest(*rungs: Rung) -> Rung:
    return min(rungs, key=READ_RUNGS.index)


def above(rung: Rung) -> Rung | None:
    return dict(_STEPS).get(rung)


def below(rung: Rung) -> Rung | None:
    return {higher: lower for lower, higher in _STEPS}.get(rung)


def label(rung: str) -> str:
    """A rung as people are shown it. The name `act` would suggest that a write runs."""
    return "held for approval" if rung == "act" else rung


def effective_rungs(
    starting: Mapping[str, Rung], granted: Mapping[str, Rung], recorded: Mapping[str, Rung]
) -> dict[str, Rung]:
    """The lower of what authority.toml grants and what the receipts last recorded: either narrows, both must widen."""
    views = ({**starting, **granted}, {**starting, **recorded})
    names = (name for name in {**starting, **granted, **recorded} if name in starting or not is_gone(name))
    return {name: lowest(*(read_rung(name, view) for view in views)) for name in names}
