"""Builds the report from the summary rows of the receipts."""

import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from math import ceil
from pathlib import Path

from ...execution.authority.state import current
from ...execution.installed.host import operator_host
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...execution.storage.toml_files import load_settings
from ...planner.errors import PlannerError
from ...policy.authority.thresholds import Share
from ...policy.settings.config import Settings
from ...policy.settings.flags import Flags
from ..replay.promotions import PayingPromotion, paying_promotions
from ..spend.overview import Overview, TakenRemedy, overview
from .balance import balance
from .capabilities import capabilities
from .figures import Latency, Rate, Report
from .misses import commonest_misses, unforeseen_writes
from .next_step import RECENT_TURNS, next_step
from .openings import recorded_openings
from .savings import savings

_NO_ROW = 2**63 - 1
_TRAFFIC = """SELECT substr(time, 1, 10), CASE WHEN arm = 'holdout' AND cause IS NULL THEN arm ELSE decision END,
    cause, count(*) FROM turns WHERE seq >= :first GROUP BY 1, 2, 3"""


def build_report(home: Path, since: str = "", taken: Sequence[TakenRemedy] = ()) -> Report:
    """`since` is a time as receipts write it."""
    store, authority = ReceiptStore(data_folder(home)), current(data_folder(home))
    start = store.query("SELECT seq FROM turns WHERE time >= :since ORDER BY seq LIMIT 1", {"since": since})
    first = start[0][0] if start else _NO_ROW
    days: dict[str, Counter[str]] = defaultdict(Counter)
    causes: Counter[str] = Counter()
    for day, decision, cause, turns in store.query(_TRAFFIC, {"first": first}):
        days[day][decision] += turns
        if cause:
            causes[cause] += turns
    decisions = sum(days.values(), Counter[str]())
    money, recent = _overview(home, since, taken), list(islice(store.turns(), RECENT_TURNS))
    report = Report(
        balance=balance(store, first, money.jobs),
        reads_are_on="READ" in (recent[0].flags if recent else Flags(os.environ).in_force()),
        paused=authority.paused,
        problem=authority.problem,
        turns=decisions.total(),
        decisions=dict(decisions.most_common()),
        days={day: dict(counts) for day, counts in days.items()},
        fallbacks=dict(causes.most_common()),
        capabilities=capabilities(home, store, authority, first),
        savings=savings(store, first),
        read_again=_read_again(store, first),
        latency_ms=_latency(store, first),
        unforeseen_writes=unforeseen_writes(store, first),
        misses=commonest_misses(store, first),
        openings=recorded_openings(store, first),
        promotions=_promotions(home),
        **dict(money),
    )
    recipes = data_folder(home) / "recipes.toml"
    has_reflected = recipes.exists() and time.time() - recipes.stat().st_mtime < 7 * 86_400
    return report.model_copy(update={"next_step": next_step(report, recent, _settings(home), has_reflected)})


def _settings(home: Path) -> Settings:
    try:
        return load_settings(data_folder(home))
    except PlannerError:  # Its turns have fallen back, and the report says that.
        return Settings()


def _overview(home: Path, since: str, taken: Sequence[TakenRemedy]) -> Overview:
    try:
        return overview(home, datetime.fromisoformat(since).timestamp() if since else 0, taken)
    except PlannerError as error:  # It comes from Hermes's own files, and the rest of the report needs none of them.
        print(f"The bill is left out: {error}", file=sys.stderr)
        return Overview()


def _promotions(home: Path) -> list[PayingPromotion]:
    try:
        return paying_promotions(home, operator_host())
    except PlannerError as error:
        print(f"The promotions that would pay are left out: {error}", file=sys.stderr)
        return []


def _read_again(store: ReceiptStore, first: int) -> Rate:
    query = """SELECT total(read_again), total(briefed), count(DISTINCT seq) FROM tallies
        WHERE seq >= :first AND briefed > 0"""
    rows = store.query(query, {"first": first})
    return Rate.of(Share(*map(int, rows[0])) if rows else Share())


def _latency(store: ReceiptStore, first: int) -> dict[str, Latency]:
    """How long the layer held the turn's thread."""
    query = "SELECT held_ms FROM turns WHERE seq >= :first AND held_ms IS NOT NULL AND decision {}"
    kinds = {"shadow": "= 'shadow'", "reading": "IN ('brief', 'rehearse')", "fallback": "= 'fallback'"}
    latency = {}
    for kind, condition in kinds.items():
        if held := sorted(ms for (ms,) in store.query(query.format(condition), {"first": first})):
            median, p95 = (held[ceil(rank * len(held)) - 1] for rank in (0.5, 0.95))
            latency[kind] = Latency(turns=len(held), median=median, p95=p95, max=held[-1])
    return latency
