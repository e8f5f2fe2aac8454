"""Estimates what a routine saves, from trials on past runs.

Cost is input tokens at four characters each, with a cached prefix at a tenth and the cache cold after five minutes.
Where Hermes recorded money, the saving is that share of it.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ...execution.history.rows import SessionRow
from ...execution.history.runs import system_prompt
from ...planner.records import Record
from ...planner.routines.evidence import WEEK_S
from ...planner.routines.routine import CONTROL_EVERY, SILENT, Answer
from ...planner.routines.runs import Run
from .replay import Trial

CHARS_PER_TOKEN = 4
CACHED_SHARE = 0.1
CACHE_LIFE_S = 300
# Hermes stores no schemas. These are of its default tools, and of those that a routine always offers.
_ALL_SCHEMA_TOKENS, _KEPT_SCHEMA_TOKENS = 9_500, 3_400


class Saving(Record):
    """A week's, estimated."""

    runs: float
    share: float
    """Of the job's cost."""
    tokens: int
    usd: float | None
    model_calls: float
    messages_before: float
    messages_after: float


class TriedRun(NamedTuple):
    past: Run
    row: SessionRow
    trial: Trial


def estimate(tried: Sequence[TriedRun], runs_a_week: float) -> Saving:
    is_warm = runs_a_week > WEEK_S / CACHE_LIFE_S
    answered = [isinstance(run.trial.ending, Answer) * (1 - 1 / CONTROL_EVERY) for run in tried]
    before = fmean(_cost(run, is_warm) for run in tried)
    # A model that is seldom called finds the cache cold.
    woken = [_cost(run, is_warm and fmean(answered) < 0.5, with_routine=True) for run in tried]
    share = 1 - fmean(cost * (1 - spared) for cost, spared in zip(woken, answered, strict=True)) / before
    prices = [run.row.estimated_cost_usd for run in tried if run.row.estimated_cost_usd]

    def speaks(run: TriedRun) -> bool:
        return run.trial.ending.text != SILENT if isinstance(run.trial.ending, Answer) else not run.past.is_silent

    return Saving(
        runs=round(runs_a_week, 1),
        share=round(share, 3),
        tokens=round(share * before * runs_a_week),
        usd=round(share * fmean(prices) * runs_a_week, 4) if prices else None,
        model_calls=round((fmean(run.trial.calls_saved for run in tried) + fmean(answered)) * runs_a_week, 1),
        messages_before=round(fmean(not run.past.is_silent for run in tried) * runs_a_week, 1),
        messages_after=round(fmean(map(speaks, tried)) * runs_a_week, 1),
    )


def _cost(tried: TriedRun, is_warm: bool, with_routine: bool = False) -> float:
    run, row, trial = tried
    system, calls = system_prompt(row), 1 + max((call.round for call in run.calls), default=0)
    prefix = (len(system) + len(run.message)) / CHARS_PER_TOKEN
    results = sum(len(call.result or "") for call in run.calls) / CHARS_PER_TOKEN
    recorded = sum(filter(None, (row.input_tokens, row.cache_read_tokens, row.cache_write_tokens)))
    schemas = (
        recorded / row.api_call_count - prefix - results / 2 if recorded and row.api_call_count else _ALL_SCHEMA_TOKENS
    )
    if with_routine:
        calls -= trial.calls_saved
        if trial.tools is not None:
            index = system.partition("<available_skills>")[2].rpartition("</available_skills>")[0]
            prefix -= 0 if "skill_view" in trial.tools else len(index) / CHARS_PER_TOKEN
            schemas = min(schemas, _KEPT_SCHEMA_TOKENS)
    prefix += max(schemas, 0)
    return prefix * (CACHED_SHARE if is_warm else 1) + results + CACHED_SHARE * (calls - 1) * (prefix + results / 2)
