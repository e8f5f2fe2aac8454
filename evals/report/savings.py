"""What briefings save: estimated from the briefed turns alone, and measured against the holdout."""

from math import sqrt
from typing import Any

from ...execution.receipts.store import ReceiptStore
from ...execution.turn.holdout import TURNS_PER_ARM, Arm
from ...policy.authority.thresholds import Z_95
from .figures import EstimatedSavings, HoldoutComparison, PerTurn, Savings, TokensSaved

CHARS_PER_TOKEN = 4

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
    """Only turns that drew under the same `holdout` are compared: traffic may have changed when the setting did."""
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
