"""What the layer has saved and cost: estimated from the briefed turns, and measured against the holdout."""

from collections.abc import Sequence
from math import sqrt
from typing import Any, Literal

from ...execution.receipts.store import ReceiptStore
from ...execution.turn.holdout import TURNS_PER_ARM, Arm
from ...planner.records import Record
from ...policy.authority.thresholds import Z_95
from ..spend.jobs import JobCost
from ..spend.ledger import CACHED_SHARE, CHARS_PER_TOKEN

_FIELDS = "saved_calls model_calls input_tokens cached_tokens written_tokens model_seconds briefing_chars carried_chars"
_NAMED = ", ".join(f"coalesce(json_extract(body, '$.{name}'), 0) AS {name}" for name in _FIELDS.split())
_PRICES = ", ".join(f"json_extract(body, '$.prices.{name}') / 1e6 AS {name}" for name in ("fresh", "cached", "written"))
# A saved call would have sent the conversation again, which a provider with a cache bills as cached. A briefing is paid
# for in full once, and then again in every later call of its conversation.
_TOTALS = f"""
    SELECT total(saved_calls), total(saved_calls * model_seconds / model_calls),
        total(resent * weight), total(resent * again),
        total(given + kept * weight), total(given * first + kept * again),
        total(fresh IS NULL)
    FROM (
        SELECT *, saved_calls * max(1.0 * input_tokens / model_calls - given, 0) AS resent,
            given * (model_calls - 1) + carried * model_calls AS kept,
            CASE WHEN cached_tokens + written_tokens > 0 THEN {CACHED_SHARE} ELSE 1 END AS weight,
            CASE WHEN cached_tokens + written_tokens > 0 THEN cached ELSE fresh END AS again,
            CASE WHEN written_tokens > 0 THEN written ELSE fresh END AS first
        FROM (
            SELECT *, 1.0 * briefing_chars / {CHARS_PER_TOKEN} AS given,
                1.0 * carried_chars / {CHARS_PER_TOKEN} AS carried
            FROM (
                SELECT {_NAMED}, {_PRICES} FROM entries
                WHERE seq >= :first AND phase = 'close' AND instr(body, '"briefing_chars"')
                    AND (instr(body, '"carried_chars"') OR NOT instr(body, '"briefing_chars":0,'))
                LIMIT -1))
        WHERE model_calls > 0)"""
_ESTIMATE = f"""
    SELECT count(*), total(saved_calls), total(input_tokens > 0),
        total(saved_calls * max(1.0 * input_tokens / model_calls - 1.0 * briefing_chars / {CHARS_PER_TOKEN}, 0)),
        total(CASE WHEN input_tokens > 0 THEN 1.0 * briefing_chars / {CHARS_PER_TOKEN} * model_calls END)
    FROM turns WHERE seq >= :first AND decision = 'brief' AND outcome != 'unknown'"""
_POTENTIAL = """
    SELECT total(avoidable_calls), total(1.0 * avoidable_calls * input_tokens / model_calls)
    FROM turns WHERE seq >= :first AND decision != 'brief' AND avoidable_calls > 0"""
# A turn stays in the arm that it drew, even if its reads then failed or found nothing.
_ARMS = """
    SELECT holdout, arm, count(*), avg({0}), avg(1.0 * {0} * {0}) FROM turns
    WHERE seq >= :first AND holdout > 0 AND outcome = 'completed' AND {0} > 0 GROUP BY holdout, arm"""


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
    """With cached ones at a tenth, as in the bill."""
    usd: float | None
    """None where Hermes knows no price."""


class Balance(Record):
    saved: Amount
    cost: Amount
    calls_saved_by_jobs: int


def balance(store: ReceiptStore, first: int, jobs: Sequence[JobCost]) -> Balance:
    """Adds up what was saved and spent. It gives money only if every part has a price, since less would mislead."""
    span = {"first": first}
    (calls, seconds, tokens, usd, cost_tokens, cost_usd, unpriced), *_ = store.query(_TOTALS, span) or [(0,) * 7]
    (held_ms,), *_ = store.query("SELECT total(held_ms) FROM turns WHERE seq >= :first", span) or [(0,)]
    gains = [job.saved for job in jobs if job.saved]
    is_priced = not unpriced and all(gain.saved.usd is not None for gain in gains) and bool(cost_tokens or gains)
    saved = Amount(
        calls=round(calls + sum(gain.calls_saved for gain in gains)),
        seconds=round(seconds, 1),
        tokens=round(tokens + sum(gain.saved.weight for gain in gains)),
        usd=round(usd + sum(gain.saved.usd or 0 for gain in gains), 4) if is_priced else None,
    )
    cost = Amount(
        calls=0,
        seconds=round(held_ms / 1000, 1),
        tokens=round(cost_tokens),
        usd=round(cost_usd, 4) if is_priced else None,
    )
    return Balance(saved=saved, cost=cost, calls_saved_by_jobs=round(sum(gain.calls_saved for gain in gains)))


def savings(store: ReceiptStore, first: int) -> Savings:
    span = {"first": first}
    (turns, calls, with_usage, gross, cost), *_ = store.query(_ESTIMATE, span) or [(0, 0, 0, 0, 0)]
    (avoidable, avoidable_tokens), *_ = store.query(_POTENTIAL, span) or [(0, 0)]
    tokens = TokensSaved(gross=round(gross), briefing_cost=round(cost), net=round(gross) - round(cost))
    return Savings(
        estimated=EstimatedSavings(
            briefed_turns=turns,
            model_calls=calls,
            tokens=tokens if with_usage else None,
            avoidable_calls=avoidable,
            avoidable_tokens=round(avoidable_tokens),
        ),
        measured={
            "model_calls": _compare(store.query(_ARMS.format("model_calls"), span)),
            "tokens": _compare(store.query(_ARMS.format("input_tokens"), span)),
        },
    )


def _compare(rows: list[Any]) -> HoldoutComparison:
    """Compares briefed and held-out turns, within each `holdout` share: traffic may have changed along with it."""
    arms = {(share, arm): Arm(*figures) for share, arm, *figures in rows}
    shares = {share for share, _ in arms}
    nobody = Arm(0, 0, 0)
    pairs = [(arms.get((share, "briefed"), nobody), arms.get((share, "holdout"), nobody)) for share in sorted(shares)]
    usable = [(briefed, held) for briefed, held in pairs if min(briefed.turns, held.turns) > 1]
    enough = all(sum(pair[side].turns for pair in usable) >= TURNS_PER_ARM for side in (0, 1))
    # While nothing can be compared, the counts still show how far off that is.
    briefed_turns, held_turns = (sum(pair[side].turns for pair in usable or pairs) for side in (0, 1))
    each = _per_turn([(briefed.turns / briefed_turns, briefed, held) for briefed, held in usable]) if enough else None
    return HoldoutComparison(enough_data=enough, briefed_turns=briefed_turns, holdout_turns=held_turns, per_turn=each)


def _per_turn(weighted: list[tuple[float, Arm, Arm]]) -> PerTurn:
    briefed = sum(weight * arm.mean for weight, arm, _ in weighted)
    held = sum(weight * arm.mean for weight, _, arm in weighted)
    margin = Z_95 * sqrt(sum(w**2 * (one.variance_of_mean + other.variance_of_mean) for w, one, other in weighted))
    saved = held - briefed
    figures = {"briefed": briefed, "holdout": held, "saved": saved, "low": saved - margin, "high": saved + margin}
    return PerTurn(**{name: round(value, 3) for name, value in figures.items()})
