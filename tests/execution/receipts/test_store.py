import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hermes_planner import Layer
from hermes_planner.execution.receipts.entry import ReceiptEntry
from hermes_planner.execution.receipts.store import ReceiptStore, StoreError
from support.files import write


def opening(receipt, asked="x"):
    fields = {"actor": "test", "capability": "check", "rung": None, "decision": "act", "reason": "", "dry_run": False}
    return ReceiptEntry.opening(receipt, asked=asked, evidence=[], **fields)


@pytest.fixture
def store(home):
    store = ReceiptStore(home / "plugin-data/planner")
    for receipt in ("aa", "ab", "cc"):
        store.append(opening(receipt, asked=f"{receipt} \x1b[31mred"))
    return store


def test_a_receipt_has_one_opening_and_at_most_one_closing(store):
    assert not store.append(opening("aa", "other"))
    assert store.find("aa").outcome == "unknown"
    assert [store.append(ReceiptEntry.closing("aa", outcome=outcome)) for outcome in ("first", "second")] == [
        True,
        False,
    ]
    assert store.find("aa").outcome == "first"
    with pytest.raises(StoreError, match="never opened"):
        store.append(ReceiptEntry.closing("zz", outcome="done"))


@pytest.mark.parametrize(
    "statement",
    [
        pytest.param("UPDATE entries SET body = replace(body, 'act', 'ban') WHERE seq >= 2", id="rows 2 on altered"),
        pytest.param("DELETE FROM entries WHERE seq = 1", id="row 1 removed"),
        pytest.param("DELETE FROM entries WHERE seq = 3", id="row 3 removed"),
    ],
)
def test_verify_names_the_first_altered_row(store, planner, statement, snapshot):
    planner("receipts", "verify")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        with pytest.raises(sqlite3.IntegrityError, match="immutable"):
            db.execute(statement)
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.execute(statement)
    assert planner("receipts", "verify", status=1) == snapshot


def test_several_processes_share_one_chain(tmp_path):
    script = """
import sys, pathlib
sys.path.insert(0, sys.argv[3] + "/../..")
from hermes_planner.execution.receipts.entry import ReceiptEntry
from hermes_planner.execution.receipts.store import ReceiptStore
sys.path.insert(0, sys.argv[3])
from test_store import opening
for n in range(25):
    assert ReceiptStore(pathlib.Path(sys.argv[1])).append(opening(f"{sys.argv[2]}-{n}"))
"""
    here = __file__.rpartition("/")[0]
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "new", name, here]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    verified = ReceiptStore(tmp_path / "new").verify()
    assert (verified.entries, verified.problem) == (100, None)


def test_a_damaged_or_newer_store_is_named_and_left_alone(store, shown, snapshot):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert shown("receipts", status=2) == snapshot
    store.path.write_bytes(b"not a database" * 100)
    assert shown("receipts", status=2) == snapshot
    assert store.path.read_bytes() == b"not a database" * 100


def test_a_number_that_json_lacks_does_not_break_the_store(store):
    store.append(ReceiptEntry.closing("aa", outcome="done", size=float("inf")))
    assert store.find("aa").stored["size"] == "inf"
    assert len(list(store.newest_first("check"))) == 3


def play(home, workspace, turns, config=""):
    write(home, {"plugin-data/planner/config.toml": f"deadline_ms = 30000\n{config}"})
    write(workspace, {"a.md": "text"})
    with Layer(flags=["SHADOW", "READ"]) as layer:
        for number in range(turns):
            with layer.begin(f"Summarise a.md {'at length ' * 20}{number}", cwd=workspace) as turn:
                assert turn.briefing
                turn.saw_model_call()
                turn.saw_tool_call(*[("think", {}), ("read_file", {"path": f"{number}.md"})][number % 2])
    return ReceiptStore(home / "plugin-data/planner")


def test_receipts_arrive_late_while_another_program_keeps_a_query_open(store, home, workspace, shown, snapshot):
    with closing(sqlite3.connect(store.path)) as other:
        query = other.execute("SELECT * FROM entries")
        query.fetchone()
        play(home, workspace, 5)
        assert [line for line in shown("status").splitlines() if line.startswith("!")] == snapshot
        query.close()
    assert [turn.outcome for turn in store.turns()] == ["completed"] * 5
    assert store.verify().problem is None and store.waiting.files() == []


@pytest.mark.parametrize(
    ("statement", "problem"),
    [("DELETE FROM details", "has lost its detail"), ("UPDATE details SET packed = x'00'", "was altered")],
)
def test_verify_covers_a_turns_detail(home, workspace, statement, problem):
    store = play(home, workspace, 1)
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        db.execute(statement)
    assert (store.verify().row, store.verify().problem) == (1, problem)
