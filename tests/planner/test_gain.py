from math import log

import pytest

from benchmarks.regression import Observation, fit
from hermes_planner.planner.prefetch.candidates import Candidate
from hermes_planner.planner.prefetch.gain import choose, probability


def chosen(*guesses):
    """Each guess is a probability and a size. Its place is its name."""
    candidates = [
        Candidate(str(n), size, "", features={"odds": log(p / (1 - p))}) for n, (p, size) in enumerate(guesses)
    ]
    return [int(candidate.path) for candidate in choose(candidates, {"odds": 1})]


@pytest.mark.parametrize(
    ("guesses", "expected"),
    [
        pytest.param([(0.8, 500)], [0], id="likely"),
        pytest.param([(0.3, 500)], [], id="unlikely"),
        pytest.param([(0.55, 500)], [0], id="even and short"),
        pytest.param([(0.55, 9_000)], [], id="even and long"),
        pytest.param([(0.9, 4_000), (0.9, 4_000)], [0, 1], id="a round that fits"),
        pytest.param([(0.9, 4_000), (0.95, 20_000)], [], id="a round that cannot be covered"),
    ],
)
def test_a_guess_is_read_only_if_it_adds_to_the_expected_gain(guesses, expected):
    assert chosen(*guesses) == expected


def test_fitted_probabilities_are_the_frequencies():
    plain, marked = {"any": 1}, {"any": 1, "marked": 1}
    weights = fit([Observation(plain, n < 20) for n in range(100)] + [Observation(marked, n < 90) for n in range(100)])
    assert [probability(features, weights) for features in (plain, marked)] == pytest.approx([0.2, 0.9], abs=0.02)
