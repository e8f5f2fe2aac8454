import re
import sqlite3
from contextlib import closing

import pytest

from hermes_planner.ops.commands import chat
from support.files import write


@pytest.fixture
def status(shown, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    return lambda: re.sub(r"ABI \d+", "ABI N", shown("status"))


def test_in_a_new_home(status, snapshot):
    assert status() == snapshot


def test_after_turns_a_demotion_and_a_pause(released, home, planner, status, monkeypatch, snapshot):
    write(home, {"config.yaml": "plugins: {enabled: [planner]}"})
    monkeypatch.setenv("HERMES_PLANNER_SHADOW", "1")
    planner("demote", "read_file")
    planner("pause")
    assert status() == snapshot
    assert chat.answer("") == snapshot
    assert sorted(planner("status", "--json")) == snapshot


def test_a_locked_store_is_waited_for_once_and_briefly(released, store, status, planner, monkeypatch, snapshot):
    waits, connect = [], sqlite3.connect

    def without_waiting(path, timeout, **options):
        waits.append(timeout)
        return connect(path, timeout=0, **options)

    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(sqlite3, "connect", without_waiting)
        assert status() == snapshot
        assert waits == [1]
        planner("doctor", status=1)
        assert waits == [1, 1]
