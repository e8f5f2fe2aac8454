"""What Hermes takes a model's input to cost."""

import time
from contextlib import suppress
from functools import partial

from ..receipts.receipt import Prices
from .internals import internal

_MARGIN_S = 2
_pricing = partial(internal, "agent.usage_pricing")
_metadata = partial(internal, "agent.model_metadata")


def prices_of(model: str, provider: str, base_url: str) -> Prices | None:
    """From what Hermes has at hand, and never from the network. Call it off the turn's thread."""
    with suppress(Exception):  # A receipt with no price is still a receipt.
        route = _pricing("resolve_billing_route")(model, provider=provider, base_url=base_url)
        if not _would_fetch(route.provider, route.base_url):
            return _look_up(model, provider, base_url)
        # Hermes's built-in table needs no address, but these two are always asked.
        return None if route.provider in ("openrouter", "nous") else _look_up(model, route.provider, "")
    return None


def _would_fetch(provider: str, base_url: str) -> bool:
    """Hermes fills its caches after each model call, and fetches again whenever it finds one stale."""
    if provider == "openrouter":
        fetched, lifetime = _metadata("_model_metadata_cache_time"), _metadata("_MODEL_CACHE_TTL")
    else:
        fetched = _metadata("_endpoint_model_metadata_cache_time").get(base_url.rstrip("/"), 0)
        lifetime = _metadata("_ENDPOINT_MODEL_CACHE_TTL")
    return bool(time.time() - fetched > lifetime - _MARGIN_S)


def _look_up(model: str, provider: str, base_url: str) -> Prices | None:
    entry = _pricing("get_pricing_entry")(model, provider=provider, base_url=base_url)
    # A subscription has a price of nothing, and its limit is counted in tokens.
    if not (entry and (fresh := entry.input_cost_per_million)):
        return None
    cached, written = entry.cache_read_cost_per_million, entry.cache_write_cost_per_million
    return Prices(
        fresh=float(fresh), cached=float(fresh if cached is None else cached), written=float(written or fresh)
    )
