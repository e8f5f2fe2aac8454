"""A stopwatch."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def spread(seconds: list[float]) -> dict[str, Any]:
    return {
        "median_ms": round(statistics.median(seconds) * 1000, 3),
        "p99_ms": round(statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000, 3),
    }
