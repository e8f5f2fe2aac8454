"""The rungs of reads, and the pause: authority.toml, narrowed by what the receipts record. Nothing here writes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ...planner.errors import PlannerError
from ...planner.records import Record
from ...policy.authority.ladder import READ_RUNGS, Rung, effective_rungs, lowest, read_rung
from ..receipts.store import ReceiptStore
from ..storage.toml_files import load_optional

GRANTS_FILE = "authority.toml"
DEMOTIONS_FILE = "demotions.toml"
# A change that narrows counts from its opening entry; one that widens, only once it has completed.
_CHANGES = """
    SELECT max(seq), time, decision, actor, capability, rung FROM lasting
    WHERE decision IN ('demote', 'pause') OR (decision IN ('promote', 'resume') AND outcome = 'completed')
    GROUP BY decision, actor, capability, rung ORDER BY 1"""


class Demotions(Record):
    """What demotions.toml holds: where the layer last demoted each capability, in case the receipts are lost."""

    version: Literal[1] = 1
    rungs: dict[str, Literal["shadow", "rehearse", "brief"]] = Field(default_factory=dict)


class Grants(Demotions):
    """What authority.toml holds."""

    paused: bool = Field(default=False, strict=True)


class RecordedChange(NamedTuple):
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
    changes: dict[str, RecordedChange] = field(default_factory=dict)
    """Each capability's last change."""
    demotions: dict[str, RecordedChange] = field(default_factory=dict)
    """Each capability's last self-demotion."""

    def rung_of(self, name: str) -> Rung:
        return "shadow" if self.problem else read_rung(name, self.rungs)

    @property
    def halt(self) -> str | None:
        """Why no read may run now, if none may."""
        return self.problem or ("the layer is paused; `resume` ends that" if self.paused else None)


def current(folder: Path, starting: Mapping[str, Rung] | None = None) -> Authority:
    """Read afresh, so that a command reaches every running process. It fails closed and does not raise."""
    starting = _built_in_rungs() if starting is None else starting
    try:
        return load(folder, starting)
    except (PlannerError, OSError) as error:
        return Authority(dict.fromkeys(starting, "shadow"), paused=True, problem=f"no read runs: {error}")


def is_paused(folder: Path) -> bool:
    """True also when authority cannot be read."""
    return current(folder, {}).paused


def load(folder: Path, starting: Mapping[str, Rung] | None = None) -> Authority:
    """Raises if any part of authority cannot be read."""
    starting = _built_in_rungs() if starting is None else starting
    return _combine(load_grants(folder), load_changes(folder), load_demotions(folder), starting)


def at_most(folder: Path) -> Authority:
    """Where a demotion starts from. What cannot be read is taken to agree with what can."""
    grants, changes, demotions = None, None, Demotions()
    with suppress(PlannerError):
        demotions = load_demotions(folder)
    with suppress(PlannerError):
        grants = load_grants(folder)
    with suppress(PlannerError):
        changes = load_changes(folder)
    if grants and changes is not None:
        return _combine(grants, changes, demotions, _built_in_rungs())
    known = {change.capability: change.rung for change in changes or () if change.rung in READ_RUNGS}
    if grants:  # A self-demotion is not in authority.toml.
        demoted = {name: lowest(rung, grants.rungs.get(name, rung)) for name, rung in demotions.rungs.items()}
        known = {**grants.rungs, **demoted}
    return Authority({**_built_in_rungs(), **known})


def is_firmly_paused(folder: Path) -> bool:
    """In both the file and the receipts, so that neither an edit nor a lost store ends the pause."""
    with suppress(PlannerError):
        return load_grants(folder).paused and _combine(Grants(), load_changes(folder), Demotions(), {}).paused
    return False


def load_grants(folder: Path) -> Grants:
    return load_optional(folder / GRANTS_FILE, Grants)


def load_demotions(folder: Path) -> Demotions:
    return load_optional(folder / DEMOTIONS_FILE, Demotions)


def load_changes(folder: Path) -> list[RecordedChange]:
    return [RecordedChange(*row) for row in ReceiptStore(folder).query(_CHANGES)]


def _built_in_rungs() -> Mapping[str, Rung]:
    from ..read.catalog import STARTING_RUNGS  # Whoever asks only about the pause is spared loading every reader.

    return STARTING_RUNGS


def _combine(
    grants: Grants, changes: list[RecordedChange], demotions: Demotions, starting: Mapping[str, Rung]
) -> Authority:
    switches = [change.decision for change in changes if change.decision in ("pause", "resume")]
    steps = [change for change in changes if change.decision in ("promote", "demote") and change.rung in READ_RUNGS]
    recorded = {name: lowest(rung, read_rung(name, starting)) for name, rung in demotions.rungs.items()}
    return Authority(
        rungs=effective_rungs(starting, grants.rungs, recorded | {change.capability: change.rung for change in steps}),
        paused=grants.paused or switches[-1:] == ["pause"],
        changes={change.capability: change for change in steps},
        demotions={change.capability: change for change in steps if change.actor == "planner"},
    )
