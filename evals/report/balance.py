"""What the layer has saved and what it has cost, in calls, seconds, tokens and money."""

from collections.abc import Sequence

from ...execution.receipts.store import ReceiptStore
from ..spend.jobs import JobCost
from .figures import Amount, Balance
from .savings import CHARS_PER_TOKEN

_FIELDS = "saved_calls model_calls input_tokens cached_tokens written_tokens model_seconds briefing_chars carried_chars"
_NAMED = ", ".join(f"coalesce(json_extract(body, '$.{name}'), 0) AS {name}" for name in _FIELDS.split())
_PRICES = ", ".join(f"json_extract(body, '$.prices.{name}') / 1e6 AS {name}" for name in ("fresh", "cached", "written"))
# A saved call would have sent the conversation again, which a provider with a cache bills as cached. A briefing is paid
# for in full once, and then again in every later call of its conversation.
_TOTALS = f"""
    SELECT total(saved_calls), total(saved_calls * model_seconds / model_calls), total(resent), total(resent * again),
        total(given * model_calls + carried * model_calls),
        total(given * first + (given * (model_calls - 1) + carried * model_calls) * again),
        total(fresh IS NULL)
    FROM (
        SELECT *, saved_calls * max(1.0 * input_tokens / model_calls - given, 0) AS resent,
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


def balance(store: ReceiptStore, first: int, jobs: Sequence[JobCost]) -> Balance:
    """Money is given only if all that counts has a price: a part of it would mislead."""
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
