"""Estimates what a routine saves, from trials on past runs. Where Hermes recorded money, it is that share of it."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Self

from ...execution.history.rows import SessionRow, skills_index
from ...planner.records import Record
from ...planner.routines.evidence import WEEK_S
from ...planner.routines.routine import CONTROL_EVERY, SILENT, Answer
from ...planner.routines.runs import Run
from ..spend.ledger import CACHE_LIFE_S, CACHED_SHARE, CHARS_PER_TOKEN, schemas_and_system
from .replay import Trial

_KEPT_SCHEMA_TOKENS = 3_100
"""Of the tools that a routine always offers."""


class Saving(Record):
    """What a routine is estimated to save in a week."""

    runs: float
    share: float
    """Of the job's cost."""
    tokens: int
    usd: float | None
    model_calls: float
    messages_before: float
    messages_after: float


class _Cost(NamedTuple):
    prefix: float
    """What the first call sends, which the cache may hold from the run before."""
    rest: float

    def tokens(self, is_warm: bool) -> float:
        return self.prefix * (CACHED_SHARE if is_warm else 1) + self.rest


class TriedRun(NamedTuple):
    before: _Cost
    woken: _Cost
    """With the routine, if that wakes the model."""
    usd: float | None
    calls_saved: int
    is_answered: bool
    spoke: bool
    would_speak: bool

    @classmethod
    def of(cls, past: Run, row: SessionRow, trial: Trial) -> Self:
        answer = trial.ending.text if isinstance(trial.ending, Answer) else None
        costs = _cost(past, row, 0, None), _cost(past, row, trial.calls_saved, trial.tools)
        would_speak = not past.is_silent if answer is None else answer != SILENT
        return cls(*costs, row.usd, trial.calls_saved, answer is not None, not past.is_silent, would_speak)


def estimate(tried: Sequence[TriedRun], runs_a_week: float) -> Saving:
    is_warm, uncontrolled = runs_a_week > WEEK_S / CACHE_LIFE_S, 1 - 1 / CONTROL_EVERY
    answered = fmean(run.is_answered for run in tried) * uncontrolled
    before = fmean(run.before.tokens(is_warm) for run in tried)
    # A model that is seldom called finds the cache cold.
    after = fmean(run.woken.tokens(is_warm and answered < 0.5) * (1 - run.is_answered * uncontrolled) for run in tried)
    share, prices = 1 - after / before, [run.usd for run in tried if run.usd]
    return Saving(
        runs=round(runs_a_week, 1),
        share=round(share, 3),
        tokens=round((before - after) * runs_a_week),
        usd=round(share * fmean(prices) * runs_a_week, 4) if prices else None,
        model_calls=round((fmean(run.calls_saved for run in tried) + answered) * runs_a_week, 1),
        messages_before=round(fmean(run.spoke for run in tried) * runs_a_week, 1),
        messages_after=round(fmean(run.would_speak for run in tried) * runs_a_week, 1),
    )


def _cost(run: Run, row: SessionRow, calls_saved: int, tools: frozenset[str] | None) -> _Cost:
    system, later_calls = row.system_prompt or "", max((call.round for call in run.calls), default=0) - calls_saved
    message, results = len(run.message) / CHARS_PER_TOKEN, sum(len(c.result or "") for c in run.calls) / CHARS_PER_TOKEN
    schemas, prefix = schemas_and_system(row, len(system) / CHARS_PER_TOKEN, message + results / 2)
    if tools is not None:
        prefix -= 0 if "skill_view" in tools else len(skills_index(system)) / CHARS_PER_TOKEN
        schemas = min(schemas, _KEPT_SCHEMA_TOKENS)
    prefix += message + schemas
    return _Cost(prefix, results + CACHED_SHARE * later_calls * (prefix + results / 2))
