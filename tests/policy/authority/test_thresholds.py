import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_planner.policy.authority.thresholds import THRESHOLDS, Share, demotion_reason, shortfalls


@pytest.mark.parametrize(
    ("hits", "total", "low", "high"), [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (30, 30, 0.8865, 1)]
)
def test_the_interval_is_wilsons(hits, total, low, high):
    assert Share(hits, total, total).interval == pytest.approx((low, high), abs=1e-4)


def test_many_tasks_in_few_turns_are_no_more_evidence_than_the_turns():
    assert Share(500, 500, 5).interval == Share(5, 5, 5).interval
    assert shortfalls(Share(500, 500, 5), "brief")


def test_a_rate_above_the_bar_is_not_enough_while_its_lower_bound_is_below():
    assert shortfalls(Share(24, 30, 30), "brief") == ["a lower bound on precision of 70% (it has 63%)"]
    assert shortfalls(Share(80, 100, 100), "brief") == []


@given(st.integers(0, 100), st.integers(0, 100), st.sampled_from(list(THRESHOLDS)))
def test_no_record_both_climbs_to_a_rung_and_falls_from_it(hits, misses, rung):
    record = Share(hits, hits + misses, hits + misses)
    assert shortfalls(record, rung) or not demotion_reason(record, Share(), rung)
