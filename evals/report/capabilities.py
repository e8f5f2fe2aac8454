"""Each capability: its rung, how well its plans match the agent, and what its next rung asks."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import Field

from ...execution.authority.state import Authority
from ...execution.authority.track_record import record_for_promotion
from ...execution.promotion.promotable import readers, why_not_promotable
from ...execution.read.catalog import NEVER_SCORED
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.toml_files import load_settings
from ...execution.write.queue import WriteQueue
from ...planner.capabilities.tool_names import KNOWN_READS
from ...planner.errors import PlannerError
from ...planner.records import Record
from ...policy.authority.ladder import CHAT, above, is_gone, is_unasked_read, split_traffic
from ...policy.authority.thresholds import THRESHOLDS, Share, shortfalls
from ...policy.authority.writes import FILE_TOOLS

# A briefed read that the agent did not repeat stands for a call that it would have made.
_TOTALS = """
    SELECT capability, sum(confirmed), sum(planned), sum(planned > 0),
        sum(foreseen + briefed - read_again), sum(actual + briefed - read_again), sum(actual + briefed > 0),
        sum(read_again), sum(briefed), sum(briefed > 0)
    FROM tallies WHERE seq >= :first GROUP BY capability"""


class Rate(Record):
    """A share with its 95% interval. The first three are None where there is nothing to count."""

    rate: float | None
    low: float | None
    high: float | None
    hits: int
    total: int
    turns: int

    @classmethod
    def of(cls, share: Share, **more: int) -> Self:
        return cls.model_validate({**share.as_json(), **more})


class Recall(Rate):
    assumed: int = 0
    """Briefed reads that were not repeated. Each counts as a call that the agent would have made."""


class NextRung(Record):
    rung: str
    threshold: dict[str, int | float] = Field(serialization_alias="bar")
    record: Rate
    missing: list[str]


class RungInForce(Record):
    rung: str
    next: NextRung | None = None
    note: str | None = None


class CapabilityFigures(RungInForce):
    capability: str
    precision: Rate
    recall: Recall
    read_again: Rate


def read_again(store: ReceiptStore, first: int) -> Rate:
    query = """SELECT total(read_again), total(briefed), count(DISTINCT seq) FROM tallies
        WHERE seq >= :first AND briefed > 0"""
    rows = store.query(query, {"first": first})
    return Rate.of(Share(*map(int, rows[0])) if rows else Share())


def capabilities(home: Path, store: ReceiptStore, authority: Authority, first: int) -> list[CapabilityFigures]:
    """A row for each capability: reads that can be promoted, then guesses, then the rest; each the busiest first."""
    totals = {name: counts for name, *counts in store.query(_TOTALS, {"first": first}) if not is_gone(name)}
    promotable = {*authority.rungs, *readers(store.path.parent), *filter(is_unasked_read, totals)}
    rows = []
    for name in {*totals, *promotable}:
        counts = totals.get(name, [0] * 9)
        precision, recall, again = Share(*counts[:3]), Share(*counts[3:6]), Share(*counts[6:])
        if is_unasked_read(name):  # The agent's calls are counted under the capability.
            recall = Share()
        is_read = name in promotable or name in KNOWN_READS or split_traffic(name)[1] != CHAT
        obstacle = why_not_promotable(name, promotable)
        in_force = _as_a_read(name, obstacle, store, authority) if is_read else _as_a_write(name, home)
        rows.append(
            CapabilityFigures(
                capability=name,
                **vars(in_force),
                precision=Rate.of(precision),
                recall=Recall.of(recall, assumed=again.total - again.hits if recall.total else 0),
                read_again=Rate.of(again),
            )
        )

    def place(row: CapabilityFigures) -> tuple[bool, bool, int, str]:
        name = row.capability
        return name not in promotable, is_unasked_read(name), -row.precision.total - row.recall.total, name

    return sorted(rows, key=place)


def _as_a_read(name: str, obstacle: str | None, store: ReceiptStore, authority: Authority) -> RungInForce:
    rung, change = authority.rung_of(name), authority.changes.get(name)
    note = obstacle and f"stays at shadow: {obstacle}"
    if change and change.actor == "planner":
        note = f"demoted itself on {change.time[:10]}"
    if obstacle or not (higher := above(rung)):
        return RungInForce(rung=rung, note=note)
    if name in NEVER_SCORED:
        note = f"it is never scored, so {higher} needs `promote {name} --force --reason TEXT`"
        return RungInForce(rung=rung, note=note)
    record, threshold = record_for_promotion(store, authority, name).share, THRESHOLDS[higher]._asdict()
    step = NextRung(rung=higher, threshold=threshold, record=Rate.of(record), missing=shortfalls(record, higher))
    return RungInForce(rung=rung, next=step, note=note)


def _as_a_write(name: str, home: Path) -> RungInForce:
    queue = WriteQueue(home)
    try:
        rung = queue.rungs.of(name).rung
    except PlannerError as error:
        return RungInForce(rung="unknown", note=str(error))
    note = {
        "propose": "previewed and never run",
        "act": "held for approval",
        "trust": "runs unasked in its trusted paths",
    }[rung]
    note = f"where writes are gated, {note}"
    if rung == "propose":
        note += "; act needs only `promote`"
    elif rung == "act" and name in FILE_TOOLS:
        with suppress(PlannerError):  # A broken config.toml is when the report is needed most.
            note += f"; trust needs {load_settings(queue.folder).writes.trust_approvals} approvals in one folder"
    return RungInForce(rung=rung, note=note)
