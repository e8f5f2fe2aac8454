"""The report, as the JSON that `report --json` prints. The terminal and the page show nothing else."""

from collections import Counter, defaultdict
from math import ceil
from pathlib import Path
from typing import Any

from ...execution.authority.state import current
from ...execution.receipts.entry import SCHEMA, now
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...policy.authority.thresholds import Share
from .capabilities import capabilities
from .misses import commonest_misses, unforeseen_writes
from .savings import savings

_NO_ROW = 2**63 - 1
_RANKS = {"median": 0.5, "p95": 0.95, "max": 1}


def build_report(home: Path, since: str = "") -> dict[str, Any]:
    """`since` is a time as receipts write it."""
    store, authority = ReceiptStore(data_folder(home)), current(data_folder(home))
    start = store.query("SELECT seq FROM turns WHERE time >= :since ORDER BY seq LIMIT 1", {"since": since})
    first = start[0][0] if start else _NO_ROW
    return {
        "schema": SCHEMA,
        "generated": now(),
        "paused": authority.paused,
        "problem": authority.problem,
        **_traffic(store, first),
        "capabilities": capabilities(home, store, authority, first),
        "savings": savings(store, first),
        "read_again": _read_again(store, first),
        "latency_ms": _latency(store, first),
        "unforeseen_writes": unforeseen_writes(store, first),
        "misses": commonest_misses(store, first),
    }


def _traffic(store: ReceiptStore, first: int) -> dict[str, Any]:
    query = """SELECT substr(time, 1, 10), CASE WHEN arm = 'holdout' AND cause IS NULL THEN arm ELSE decision END,
        cause, count(*) FROM turns WHERE seq >= :first GROUP BY 1, 2, 3"""
    days: dict[str, Counter[str]] = defaultdict(Counter)
    causes: Counter[str] = Counter()
    for day, kind, cause, turns in store.query(query, {"first": first}):
        days[day][kind] += turns
        if cause:
            causes[cause] += turns
    kinds = sum(days.values(), Counter[str]())
    return {
        "turns": kinds.total(),
        "decisions": dict(kinds.most_common()),
        "days": {day: dict(counts) for day, counts in days.items()},
        "fallbacks": dict(causes.most_common()),
    }


def _read_again(store: ReceiptStore, first: int) -> dict[str, Any]:
    query = """SELECT total(read_again), total(briefed), count(DISTINCT seq) FROM tallies
        WHERE seq >= :first AND briefed > 0"""
    rows = store.query(query, {"first": first})
    return (Share(*map(int, rows[0])) if rows else Share()).as_json()


def _latency(store: ReceiptStore, first: int) -> dict[str, Any]:
    """How long the layer held the turn's thread."""
    query = "SELECT held_ms FROM turns WHERE seq >= :first AND held_ms IS NOT NULL AND decision {}"
    kinds = {"shadow": "= 'shadow'", "reading": "IN ('brief', 'rehearse')", "fallback": "= 'fallback'"}
    latency = {}
    for kind, condition in kinds.items():
        if held := sorted(ms for (ms,) in store.query(query.format(condition), {"first": first})):
            ranked = {name: held[ceil(rank * len(held)) - 1] for name, rank in _RANKS.items()}
            latency[kind] = {"turns": len(held), **ranked}
    return latency
