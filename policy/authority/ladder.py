"""How far each capability is trusted."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from .unasked import is_unasked_read

Rung = Literal["shadow", "rehearse", "brief", "propose", "act", "trust"]
READ_RUNGS: tuple[Rung, ...] = ("shadow", "rehearse", "brief")


def read_rung(name: str, rungs: Mapping[str, Rung]) -> Rung:
    """Names match whole. Anything unknown, and any rung meant for writes, means `shadow` for a read.

    A guess that was never moved stands at the top, since its capability's rung holds for it too.
    """
    rung = rungs.get(name, "brief" if is_unasked_read(name) else "shadow")
    return rung if rung in READ_RUNGS else "shadow"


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
    views = ({**starting, **granted}, {**starting, **recorded})
    return {name: lowest(*(read_rung(name, view) for view in views)) for name in {**starting, **granted, **recorded}}
