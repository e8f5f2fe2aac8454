"""What the receipts say of the turns: how long the layer held them, and where plans and the agent parted ways."""

from collections import Counter
from math import ceil
from typing import Literal

from ...execution.receipts.store import ReceiptStore
from ...planner.records import Record

MAX_MISSES = 5
_MISSES = """
    SELECT kind, capability, subject, turns, receipt FROM (
        SELECT kind, capability, subject, count(*) AS turns, max(seq) AS seq FROM misses
        WHERE seq >= :first AND kind IN ({}) GROUP BY kind, capability, subject
        ORDER BY turns DESC, seq DESC LIMIT :most)
    CROSS JOIN entries USING (seq) ORDER BY turns DESC, seq DESC"""
_FIRST_READS = """SELECT capability, count(*), sum(subject = 'covered') FROM misses
    WHERE seq >= :first AND kind = 'opening' GROUP BY capability"""


class Latency(Record):
    turns: int
    median: float
    p95: float
    max: float


class Miss(Record):
    kind: Literal["unforeseen", "unused", "write"]
    capability: str
    subject: str
    turns: int
    receipt: str
    """Of the newest such turn."""
    asked: str


class FirstReads(Record):
    capability: str
    turns: int
    """Those whose first round had such a read, or whose briefing took its place."""
    covered: int


def commonest_misses(store: ReceiptStore, first: int, *kinds: str, most: int = -1) -> list[Miss]:
    """The misses of these kinds, commonest first. `first` is the row of the earliest turn that counts."""
    rows = store.query(_MISSES.format(", ".join(map(repr, kinds))), {"first": first, "most": most})
    return [
        Miss(kind=kind, capability=name, subject=subject, turns=turns, receipt=id, asked=store.find(id).asked[:300])
        for kind, name, subject, turns, id in rows
    ]


def first_reads(store: ReceiptStore, first: int) -> list[FirstReads]:
    rows = store.query(_FIRST_READS, {"first": first})
    return commonest_first(Counter({row[0]: row[1] for row in rows}), Counter({row[0]: row[2] for row in rows}))


def commonest_first(turns: Counter[str], covered: Counter[str]) -> list[FirstReads]:
    names = sorted(turns, key=lambda name: (-turns[name], name))
    return [FirstReads(capability=name, turns=turns[name], covered=covered[name]) for name in names]


def latencies(store: ReceiptStore, first: int) -> dict[str, Latency]:
    """How long the layer held the turn's thread."""
    query = "SELECT held_ms FROM turns WHERE seq >= :first AND held_ms IS NOT NULL AND decision {}"
    kinds = {"shadow": "= 'shadow'", "reading": "IN ('brief', 'rehearse')", "fallback": "= 'fallback'"}
    latency = {}
    for kind, condition in kinds.items():
        if held := sorted(ms for (ms,) in store.query(query.format(condition), {"first": first})):
            median, p95 = (held[ceil(rank * len(held)) - 1] for rank in (0.5, 0.95))
            latency[kind] = Latency(turns=len(held), median=median, p95=p95, max=held[-1])
    return latency
