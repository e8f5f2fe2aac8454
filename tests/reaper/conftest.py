import pytest
from reaper.crowd import Crowd, in_a_day

from hermes_planner.ops.reaper.run import apply
from hermes_planner.ops.reaper.verdicts import Limits


@pytest.fixture
def crowd(tmp_path, home):
    with Crowd(tmp_path, home) as crowd:
        yield crowd


@pytest.fixture
def reap(home):
    """Applies the default limits a day from now, so that only a rule for sparing can save a session."""

    def run(clock=in_a_day, **limits):
        return apply(home, Limits(**{"idle": 6 * 3600} | limits), "reap --apply", clock).as_json()

    return run
