"""The report's figures. `report --json` prints them as they are, and the terminal and the page show nothing else."""

from typing import Literal, Self

from pydantic import Field

from ...execution.receipts.entry import SCHEMA, now
from ...execution.receipts.receipt import RecordedCall, RecordedTask
from ...planner.records import Record
from ...policy.authority.thresholds import Share
from ..replay.promotions import PayingPromotion
from ..spend.overview import Overview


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


class TokensSaved(Record):
    gross: int
    briefing_cost: int
    net: int


class EstimatedSavings(Record):
    briefed_turns: int
    model_calls: int
    tokens: TokensSaved | None
    avoidable_calls: int
    avoidable_tokens: int


class PerTurn(Record):
    briefed: float
    holdout: float
    saved: float
    low: float
    high: float


class HoldoutComparison(Record):
    enough_data: bool
    briefed_turns: int
    holdout_turns: int
    per_turn: PerTurn | None


class Savings(Record):
    estimated: EstimatedSavings
    measured: dict[Literal["model_calls", "tokens"], HoldoutComparison]


class Amount(Record):
    calls: int
    seconds: float
    tokens: int
    usd: float | None
    """None where Hermes knows no price."""


class Balance(Record):
    saved: Amount
    cost: Amount
    calls_saved_by_jobs: int


class Advice(Record):
    command: str
    why: str


class Latency(Record):
    turns: int
    median: float
    p95: float
    max: float


class UnforeseenWrite(Record):
    capability: str
    turns: int
    receipt: str


class MarkedTask(RecordedTask):
    unused: bool


class MarkedCall(RecordedCall):
    unforeseen: bool


class MissExample(Record):
    receipt: str
    asked: str
    tasks: list[MarkedTask]
    calls: list[MarkedCall]


class Miss(Record):
    kind: Literal["unforeseen", "unused"]
    capability: str
    subject: str
    turns: int
    example: MissExample


class OpeningKind(Record):
    capability: str
    turns: int
    """Those whose first round had such a read, or whose briefing took its place."""
    covered: int


class Report(Overview):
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
    unforeseen_writes: list[UnforeseenWrite]
    misses: list[Miss]
    openings: list[OpeningKind]
    promotions: list[PayingPromotion]
