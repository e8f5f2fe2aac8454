"""The long forms are the same functions, run as benchmarks. Only those look at time."""

import subprocess
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def benchmark(monkeypatch):
    """Imports a benchmark. They are not installed, and run from the checkout's root."""
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(ROOT)
    return lambda name: import_module(f"benchmarks.{name}")


def test_no_turn_and_no_receipt_is_lost_to_random_faults(benchmark):
    result = benchmark("soak").measure(turns=150, seed=3, deadline_ms=1500, fault_rate=0.12)
    assert result["faults"] >= 10 and result["briefed"] >= 100 and all(result["briefed_by_capability"].values())
    assert (result["briefed_despite_fault"], result["without_one_receipt"], result["chain_problem"]) == (0, 0, None)


def test_no_acknowledged_receipt_is_lost_to_kills_locks_or_a_full_disk(benchmark):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no private mount")
    result = benchmark("store_stress").measure(rounds=2)
    assert result["acknowledged"] and result["refused"]
    assert (result["lost"], result["chain_problem"]) == (0, None)


def test_the_benchmark_command_misses_a_target_that_a_figure_exceeds(benchmark):
    verdicts = benchmark("targets").judged("store_stress", {"lost": 3, "chain_problem": None})
    assert [(verdict["measured"], verdict["met"]) for verdict in verdicts] == [(3, False), (0, True)]
