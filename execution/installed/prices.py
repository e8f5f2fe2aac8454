"""What Hermes takes a model's input to cost."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..receipts.receipt import Prices
from . import internals


def prices_of(home: Path, model: str, provider: str, base_url: str) -> Prices | None:
    """A model's prices, from Hermes's files and never from the network. Call it off the turn's thread."""
    with suppress(Exception):  # A receipt with no price is still a receipt.
        if provider == "openrouter" or "//openrouter.ai/" in base_url:
            listed = json.loads((home / "cache" / "openrouter_model_metadata.json").read_bytes())[model]["pricing"]
            return _prices(1e6, *map(listed.get, ("prompt", "input_cache_read", "input_cache_write")))
        # Hermes would fetch the prices at an address, and it knows one for `nous` by itself.
        if provider != "nous" and (entry := internals.pricing_entry(model, provider=provider, base_url="")):
            kinds = ("input", "cache_read", "cache_write")
            return _prices(1, *(getattr(entry, f"{kind}_cost_per_million") for kind in kinds))
    return None


def _prices(scale: float, *listed: Any) -> Prices | None:
    fresh, cached, written = (None if price is None else float(price) * scale for price in listed)
    # A subscription has a price of nothing, and its limit is counted in tokens.
    if not fresh or fresh < 0:
        return None
    return Prices(fresh=fresh, cached=fresh if cached is None else cached, written=written or fresh)
