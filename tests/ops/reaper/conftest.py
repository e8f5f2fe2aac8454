import os

import psutil
import pytest

from hermes_planner.ops.reaper.decisions import Limits
from hermes_planner.ops.reaper.run import apply
from support.processes import Crowd, alive, in_a_day, reasons, tree


@pytest.fixture
def crowd(tmp_path, home):
    with Crowd(tmp_path, home) as crowd:
        yield crowd


@pytest.fixture
def reap(home):
    """Applies the default limits a day from now, so that only a rule for sparing can save a session."""

    def run(clock=in_a_day, **limits):
        report = apply(home, Limits(**{"idle": 6 * 3600} | limits), "reap --apply", clock).as_json()
        # The whole machine is scanned, and another worker's Hermes shows no home while it exits.
        ours = {child.pid for child in psutil.Process().children(recursive=True)}
        return report | {"spared": [one for one in report["spared"] if one["kind"] != "unknown" or one["pid"] in ours]}

    return run


@pytest.fixture
def spared(crowd, reap):
    """Runs the reaper, checks that only a control session was ended, and returns the reasons for sparing."""

    def run(*survivors, **limits):
        control = crowd.stand_in()
        everyone = [process for survivor in survivors for process in tree(survivor)]
        report = reap(**limits)
        assert list(reasons(report["targets"])) == [control.pid]
        assert not alive(control)
        assert all(map(alive, everyone))
        return reasons(report["spared"])

    return run


CRONTAB = """#!/bin/sh
[ -e "$0.broken" ] && { echo "you are not allowed to use this program" >&2; exit 1; }
[ "$1" = - ] && exec cat > "$0.table"
[ -e "$0.table" ] && exec cat "$0.table"
echo "no crontab for tester" >&2; exit 1
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    """`crontab` is a script over this file, since the real one would edit the tester's own."""
    program = tmp_path / "crontab"
    program.write_text(CRONTAB)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    return tmp_path / "crontab.table"
