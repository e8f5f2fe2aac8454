"""What Hermes takes a model's input to cost."""

import time
from contextlib import suppress
from functools import lru_cache

from ..receipts.receipt import Prices
from .internals import internal

_KEPT_S = 3600


def prices_of(model: str, provider: str, base_url: str) -> Prices | None:
    """Hermes looks the same up after each model call, so its cache answers. Call it off the turn's thread."""
    return _look_up(model, provider, base_url, int(time.monotonic() // _KEPT_S))


@lru_cache(maxsize=16)
def _look_up(model: str, provider: str, base_url: str, _period: int) -> Prices | None:
    with suppress(Exception):  # A receipt with no price is still a receipt.
        entry = internal("agent.usage_pricing", "get_pricing_entry")(model, provider=provider, base_url=base_url)
        fresh, cached = entry.input_cost_per_million, entry.cache_read_cost_per_million
        if fresh:  # A subscription has a price of nothing, and its limit is counted in tokens.
            written = entry.cache_write_cost_per_million
            return Prices(
                fresh=float(fresh), cached=float(fresh if cached is None else cached), written=float(written or fresh)
            )
    return None
