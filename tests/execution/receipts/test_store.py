import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hermes_planner import Layer
from hermes_planner.execution.receipts.entry import Entry
from hermes_planner.execution.receipts.store import ReceiptStore, StoreError
from support.files import write


def opening(receipt, asked="x"):
    fields = {"actor": "test", "capability": "check", "rung": None, "decision": "act", "reason": "", "dry_run": False}
    return Entry.opening(receipt, asked=asked, evidence=[], **fields)


@pytest.fixture
def store(home):
    store = ReceiptStore(home / "plugin-data/planner")
    for receipt in ("aa", "ab", "cc"):
        store.append(opening(receipt, asked=f"{receipt} \x1b[31mred"))
    return store


def test_a_receipt_has_one_opening_and_at_most_one_closing(store):
    assert not store.append(opening("aa", "other"))
    assert store.find("aa").outcome == "unknown"
    assert [store.append(Entry.closing("aa", outcome=outcome)) for outcome in ("first", "second")] == [True, False]
    assert store.find("aa").outcome == "first"
    with pytest.raises(StoreError, match="never opened"):
        store.append(Entry.closing("zz", outcome="done"))


@pytest.mark.parametrize(
    ("statement", "row", "problem"),
    [
        ("UPDATE entries SET body = replace(body, 'act', 'ban') WHERE seq >= 2", 2, "was altered"),
        ("DELETE FROM entries WHERE seq = 1", 1, "was removed"),
        ("DELETE FROM entries WHERE seq = 3", 3, "was removed"),
    ],
)
def test_verify_names_the_first_altered_row(store, cli, statement, row, problem):
    assert cli("receipts", "verify").returncode == 0
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        with pytest.raises(sqlite3.IntegrityError, match="immutable"):
            db.execute(statement)
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.execute(statement)
    verified = cli("receipts", "verify")
    assert verified.returncode == 1
    assert verified.stdout.startswith(f"Row {row}") and problem in verified.stdout


def test_several_processes_share_one_chain(tmp_path):
    script = """
import sys, pathlib
sys.path.insert(0, sys.argv[3] + "/../..")
from hermes_planner.execution.receipts.entry import Entry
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


def test_receipts_lists_newest_first_and_prints_no_control_character(store, cli):
    assert [receipt["id"] for receipt in json.loads(cli("receipts", "--json").stdout)] == ["cc", "ab", "aa"]
    for arguments in ([], ["show", "c"]):
        printed = cli("receipts", *arguments).stdout
        assert "cc \\x1b[31mred" in printed and "\x1b" not in printed
    assert "more than one" in cli("receipts", "show", "a").stderr


def test_a_damaged_or_newer_store_is_named_and_left_alone(store, cli):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer release" in cli("receipts").stderr
    store.path.write_bytes(b"not a database" * 100)
    listed = cli("receipts")
    assert (listed.returncode, listed.stderr.count("\n")) == (2, 1) and "receipts.db" in listed.stderr
    assert store.path.read_bytes() == b"not a database" * 100


def test_a_number_that_json_lacks_does_not_break_the_store(store):
    store.append(Entry.closing("aa", outcome="done", size=float("inf")))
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


def test_receipts_arrive_late_while_another_program_keeps_a_query_open(store, home, workspace, cli):
    with closing(sqlite3.connect(store.path)) as other:
        query = other.execute("SELECT * FROM entries")
        query.fetchone()
        play(home, workspace, 5)
        status = cli("status").stdout
        assert "10 entries wait for another program" in status and "move" not in status
        query.close()
    assert [turn.outcome for turn in store.turns()] == ["completed"] * 5
    assert store.verify().problem is None and store.waiting.files() == []


def test_old_turns_detail_gives_way_at_the_ceiling_and_every_decision_stays(home, workspace, cli):
    store = play(home, workspace, 30, "receipt_detail_mb = 0.004")
    newest, *_, oldest = turns = [turn.stored for turn in store.turns()]
    assert [turn["decision"] for turn in turns] == ["brief"] * 30
    assert newest["plan"]["tasks"] and newest["asked"].endswith(" 29") and "detail_removed" not in newest
    assert oldest["detail_removed"] and oldest["plan"] is None and oldest["asked"].startswith("Summarise a.md")
    assert 0 < store.query("SELECT sum(length(packed)) FROM details")[0][0] <= 4_000
    assert json.loads(cli("report", "--json").stdout)["savings"]["estimated"]["model_calls"] == 15
    for arguments in (["receipts", "verify"], ["receipts", "show", oldest["id"]], ["receipts", "export"], ["reflect"]):
        assert cli(*arguments).returncode == 0


@pytest.mark.parametrize(
    ("statement", "problem"),
    [("DELETE FROM details", "has lost its detail"), ("UPDATE details SET packed = x'00'", "was altered")],
)
def test_verify_covers_a_turns_detail(home, workspace, statement, problem):
    store = play(home, workspace, 1)
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        db.execute(statement)
    assert (store.verify().row, store.verify().problem) == (1, problem)
