"""Is it any good: golden cases, replay and benchmarks."""
