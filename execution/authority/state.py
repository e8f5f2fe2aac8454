"""Reads the rungs of reads and the pause: authority.toml, narrowed by what the receipts record. It never writes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ...planner.errors import PlannerError
from ...planner.records import Record
from ...policy.authority.ladder import (
    CHAT,
    READ_RUNGS,
    Rung,
    above,
    effective_rungs,
    lowest,
    read_rung,
    split_traffic,
    traffic_of,
)
from ...policy.authority.thresholds import demotion_reason
from ..receipts.store import ReceiptStore
from ..storage.toml_files import load_optional
from .samples import demotion_samples

GRANTS_FILE = "authority.toml"
DEMOTIONS_FILE = "demotions.toml"
NOTICE_DAYS = 14
# A change that narrows counts from its opening entry; one that widens, only once it has completed.
_CHANGES = """
    SELECT max(seq), time, decision, actor, capability, rung FROM lasting
    WHERE decision IN ('demote', 'pause') OR (decision IN ('promote', 'resume') AND outcome = 'completed')
    GROUP BY decision, actor, capability, rung ORDER BY 1"""
_NOTED_AS_LIFTED = """
    SELECT 1 FROM lasting JOIN entries USING (seq), json_each(body, '$.evidence[1].lifted') AS lifted
    WHERE decision = 'prune' AND lifted.value = :seq"""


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

    def for_platform(self, platform: str) -> "Authority":
        """The authority for one platform. Other traffic than chat stands at the lower of chat's rung and its own."""
        traffic, named = traffic_of(platform), ((*split_traffic(name), rung) for name, rung in self.rungs.items())
        own = {name: lowest(rung, self.rung_of(name)) for name, where, rung in named if where == traffic != CHAT}
        return replace(self, rungs=self.rungs | own) if own else self

    def demotion_notices(self) -> list[str]:
        """For `status`: the reads that have lately demoted themselves, and still stand there."""
        lately = (datetime.now(UTC) - timedelta(NOTICE_DAYS)).isoformat()
        return [
            f"{name} demoted itself to {change.rung} on {change.time[:10]}, since the agent seldom used it; "
            f"`report` has its record, and `promote {name}` raises it again"
            for name, change in self.demotions.items()
            if self.changes[name] == change and name in self.rungs and change.time >= lately
        ]

    @property
    def halt(self) -> str | None:
        """Why no read may run now, if none may."""
        return self.problem or ("the layer is paused; `resume` ends that" if self.paused else None)


def current(folder: Path, starting: Mapping[str, Rung] | None = None) -> Authority:
    """The authority in force, read afresh so that a command reaches every process. It fails closed, never raising."""
    starting = _built_in_rungs() if starting is None else starting
    try:
        return load(folder, starting)
    except (PlannerError, OSError) as error:
        return Authority(dict.fromkeys(starting, "shadow"), paused=True, problem=f"no read runs: {error}")


def is_paused(folder: Path) -> bool:
    """Whether the layer is paused, as it also is when authority cannot be read."""
    return current(folder, {}).paused


def load(folder: Path, starting: Mapping[str, Rung] | None = None) -> Authority:
    """The authority in force. It raises if any part of that cannot be read."""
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
    """Whether both the file and the receipts have the pause, so that neither an edit nor a lost store ends it."""
    with suppress(PlannerError):
        return load_grants(folder).paused and _combine(Grants(), load_changes(folder), Demotions(), {}).paused
    return False


def load_grants(folder: Path) -> Grants:
    return load_optional(folder / GRANTS_FILE, Grants)


def load_demotions(folder: Path) -> Demotions:
    return load_optional(folder / DEMOTIONS_FILE, Demotions)


def load_changes(folder: Path) -> list[RecordedChange]:
    """The recorded changes, oldest first. A self-demotion that other traffic than chat caused is `lifted`."""
    changes = [RecordedChange(*row) for row in ReceiptStore(folder).query(_CHANGES)]
    last_row: dict[str, int] = {}
    for place, change in enumerate(changes):
        if change.actor == "planner" and _was_not_chats(folder, change, last_row.get(change.capability, 0)):
            changes[place] = change._replace(decision="lifted")
        last_row[change.capability] = change.seq
    return changes


@lru_cache(maxsize=256)  # Its answer never changes.
def _was_not_chats(folder: Path, demotion: RecordedChange, after: int) -> bool:
    """Whether a job or the like caused a demotion, as it could when releases kept one record for all traffic."""

    def is_poor(mixed: bool) -> bool:
        precision, taken = demotion_samples(ReceiptStore(folder), demotion.capability, after, demotion.seq, mixed)
        return bool(demotion_reason(precision.share, taken.share, above(demotion.rung) or demotion.rung))

    is_noted = bool(ReceiptStore(folder).query(_NOTED_AS_LIFTED, {"seq": demotion.seq}))
    return is_noted or (is_poor(mixed=True) and not is_poor(mixed=False))


def _built_in_rungs() -> Mapping[str, Rung]:
    from ..read.catalog import STARTING_RUNGS  # Whoever asks only about the pause is spared loading every reader.

    return STARTING_RUNGS


def _combine(
    grants: Grants, changes: list[RecordedChange], demotions: Demotions, starting: Mapping[str, Rung]
) -> Authority:
    switches = [change.decision for change in changes if change.decision in ("pause", "resume")]
    moves = [change for change in changes if change.decision in ("promote", "demote") and change.rung in READ_RUNGS]
    lifted = {change.capability for change in changes if change.decision == "lifted"}
    noted = ((name, rung) for name, rung in demotions.rungs.items() if name not in lifted)
    recorded = {name: lowest(rung, read_rung(name, starting)) for name, rung in noted}
    return Authority(
        rungs=effective_rungs(starting, grants.rungs, recorded | {change.capability: change.rung for change in moves}),
        paused=grants.paused or switches[-1:] == ["pause"],
        changes={change.capability: change for change in moves},
        demotions={change.capability: change for change in moves if change.actor == "planner"},
    )
