"""Builds the report from the summary rows of the receipts."""

import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path

from pydantic import Field

from ...execution.authority.state import current
from ...execution.installed.host import operator_host
from ...execution.receipts.entry import SCHEMA, now
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...execution.storage.toml_files import load_settings
from ...planner.errors import PlannerError
from ...planner.guesses import GUESSES
from ...planner.records import Record
from ...policy.settings.config import NEVER_OFFERED, Settings
from ...policy.settings.flags import Flags
from ..replay.promotions import PayingPromotion, paying_promotions
from ..spend.overview import Overview, TakenRemedy, overview
from ..spend.wording import count
from .capabilities import CapabilityFigures, Rate, capabilities, read_again
from .savings import Balance, Savings, balance, savings
from .turns import MAX_MISSES, FirstReads, Latency, Miss, commonest_misses, first_reads, latencies

RECENT_TURNS = 100
_MANY_FALLBACKS = 0.2
_NO_ROW = 2**63 - 1
_TRAFFIC = """SELECT substr(time, 1, 10), CASE WHEN arm = 'holdout' AND cause IS NULL THEN arm ELSE decision END,
    cause, count(*) FROM turns WHERE seq >= :first GROUP BY 1, 2, 3"""


class Advice(Record):
    command: str
    why: str


class Report(Overview):
    """All of the report's figures. `report --json` prints them, and the terminal and the page show nothing else."""

    format: int = Field(default=SCHEMA, serialization_alias="schema")
    generated: str = Field(default_factory=now)
    balance: Balance
    next_step: Advice | None = None
    reads_are_on: bool
    paused: bool
    problem: str | None
    turns: int
    decisions: dict[str, int]
    days: dict[str, dict[str, int]]
    """Each day's turns, by decision."""
    fallbacks: dict[str, int]
    capabilities: list[CapabilityFigures]
    savings: Savings
    read_again: Rate
    latency_ms: dict[str, Latency]
    unforeseen_writes: list[Miss]
    misses: list[Miss]
    first_reads: list[FirstReads] = Field(serialization_alias="openings")
    promotions: list[PayingPromotion]


def build_report(home: Path, since: str = "", taken: Sequence[TakenRemedy] = ()) -> Report:
    """Gathers the report's figures. `since` is a time as receipts write it."""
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
        read_again=read_again(store, first),
        latency_ms=latencies(store, first),
        unforeseen_writes=commonest_misses(store, first, "write"),
        misses=commonest_misses(store, first, "unforeseen", "unused", most=MAX_MISSES),
        first_reads=first_reads(store, first),
        promotions=_promotions(home),
        **dict(money),
    )
    command, why = next(_advice(report, recent, data_folder(home)))
    # `hermes planner` exists only once the plugin is enabled.
    advice = Advice(command=f"{'hermes planner' if recent else 'hermes-planner'} {command}", why=why)
    return report.model_copy(update={"next_step": advice})


def _advice(report: Report, recent: Sequence[RecordedTurn], folder: Path) -> Iterator[tuple[str, str]]:
    """The commands that the layer itself needs of the operator, most urgent first, each with its reason."""
    if report.problem:
        yield "doctor", "the layer cannot read its own authority"
    does_harm = bool((each := report.savings.measured["model_calls"].per_turn) and each.high < 0)
    if report.paused and does_harm:
        yield "setup --undo", "the layer is paused, and briefed turns took more model calls than those held out"
    if report.paused:
        yield "resume", "the layer is paused"
    if not recent and Flags(os.environ).on("SHADOW"):
        yield "status", "no turn is on record yet; the flags take effect once Hermes restarts"
    if not recent:
        yield "setup", "no turn is on record yet"
    if (failed := sum(turn.decision == "fallback" for turn in recent)) > max(2, _MANY_FALLBACKS * len(recent)):
        yield "doctor", f"{failed} of the last {len(recent)} turns fell back"
    if "READ" not in recent[0].flags:
        avoidable = report.savings.estimated.avoidable_calls
        yield (
            "setup --read",
            f"reads would have saved {count(avoidable, 'model call')}" if avoidable else "reads are off",
        )
    if does_harm:
        yield "pause", "briefed turns take more model calls than those held out"
    try:
        platforms = load_settings(folder).platforms
    except PlannerError:  # Its turns have fallen back, and the report says that.
        platforms = Settings().platforms
    for turn in recent:
        if turn.platform not in (*platforms, *NEVER_OFFERED):
            yield f"setup --platform {turn.platform}", f"turns from {turn.platform} get no briefing"
    for offer in report.promotions:
        yield f"promote {offer.capability}", f"it would have saved about {count(offer.calls_saved, 'model call')}"
    for row in report.capabilities:
        # A guess can be precise enough, and still cost more than it saves.
        if row.next and not row.next.missing and row.capability not in GUESSES:
            yield f"promote {row.capability}", "its record meets the threshold"
    if (recipes := folder / "recipes.toml").exists() and time.time() - recipes.stat().st_mtime < 7 * 86_400:
        yield "report --since 7d", "nothing needs you now; look again in a week"
    yield "reflect", "it learns your habits from the turns so far"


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
