"""The authority in force: authority.toml, narrowed by what the receipts record. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ...planner.errors import PlannerError
from ...planner.records import Record
from ...policy.authority.ladder import READ_RUNGS, Rung, effective_rungs, lowest, read_rung
from ..read.catalog import STARTING_RUNGS
from ..receipts.store import ReceiptStore
from ..storage.toml_files import load_optional

FILE = "authority.toml"
FALLS_FILE = "demotions.toml"
# A move down counts from its opening entry; a move up, only once it has completed.
_MOVES = """
    SELECT max(seq), time, decision, actor, capability, rung FROM lasting
    WHERE decision IN ('demote', 'pause') OR (decision IN ('promote', 'resume') AND outcome = 'completed')
    GROUP BY decision, actor, capability, rung ORDER BY 1"""


class Rungs(Record):
    """What demotions.toml holds: where each capability last fell by itself, in case the receipts are lost."""

    version: Literal[1] = 1
    rungs: dict[str, Literal["shadow", "rehearse", "brief"]] = Field(default_factory=dict)


class Grants(Rungs):
    """What authority.toml holds."""

    paused: bool = Field(default=False, strict=True)


class Move(NamedTuple):
    seq: int
    time: str
    decision: str
    actor: str
    capability: str
    rung: Rung


@dataclass(frozen=True)
class Authority:
    rungs: dict[str, Rung]
    paused: bool = False
    problem: str | None = None
    """Why authority could not be read. Every rung is then `shadow`, and the layer counts as paused."""
    moves: dict[str, Move] = field(default_factory=dict)
    """Each capability's last move."""
    falls: dict[str, Move] = field(default_factory=dict)
    """Each capability's last self-demotion."""

    def rung_of(self, name: str) -> Rung:
        return "shadow" if self.problem else read_rung(name, self.rungs)

    @property
    def halt(self) -> str | None:
        """Why no read may run now, if none may."""
        return self.problem or ("the layer is paused; `resume` ends that" if self.paused else None)


def current(folder: Path, starting: Mapping[str, Rung] = STARTING_RUNGS) -> Authority:
    """Read afresh, so that a command reaches every running process. It fails closed and does not raise."""
    try:
        return combine(load_grants(folder), load_moves(folder), load_falls(folder), starting)
    except (PlannerError, OSError) as error:
        return Authority(dict.fromkeys(starting, "shadow"), paused=True, problem=f"no read runs: {error}")


def is_paused(folder: Path) -> bool:
    """True also when authority cannot be read."""
    return current(folder).paused


def load_grants(folder: Path) -> Grants:
    return load_optional(folder / FILE, Grants)


def load_falls(folder: Path) -> Rungs:
    return load_optional(folder / FALLS_FILE, Rungs)


def load_moves(folder: Path) -> list[Move]:
    return [Move(*row) for row in ReceiptStore(folder).query(_MOVES)]


def combine(
    grants: Grants, moves: list[Move], falls: Rungs, starting: Mapping[str, Rung] = STARTING_RUNGS
) -> Authority:
    switches = [move.decision for move in moves if move.decision in ("pause", "resume")]
    steps = [move for move in moves if move.decision in ("promote", "demote") and move.rung in READ_RUNGS]
    recorded = {name: lowest(rung, read_rung(name, starting)) for name, rung in falls.rungs.items()}
    return Authority(
        rungs=effective_rungs(starting, grants.rungs, recorded | {move.capability: move.rung for move in steps}),
        paused=grants.paused or switches[-1:] == ["pause"],
        moves={move.capability: move for move in steps},
        falls={move.capability: move for move in steps if move.actor == "planner"},
    )
