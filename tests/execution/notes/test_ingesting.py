import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_planner import PlannerError
from hermes_planner.execution.notes.index.runs import index_now
from hermes_planner.execution.notes.ingest import Inbox
from hermes_planner.execution.notes.vault import LastRun
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from support.files import write


def add(notes, name, text):
    return Inbox(notes.home, notes.vault, "Inbox").add(name, text, "operator", "a test")


def receipts(notes):
    return [receipt.stored for receipt in ReceiptStore(data_folder(notes.home)).newest_first()][::-1]


def test_files_are_added_once_indexed_and_recorded_and_nothing_is_overwritten(notes, cli, workspace):
    notes.write({"Inbox/idea.md": "mine"})
    write(workspace, {"idea.md": "a kite\n", "again.txt": b"\xef\xbb\xbfa kite\r\n", ".env": "A=1", "x.pdf": "%PDF"})
    done = cli("brain", "ingest", "idea.md", ".env", "x.pdf", "gone.md", "again.txt", "--json")
    first, *refused, second = json.loads(done.stdout)
    assert (done.returncode, done.stderr.count("\n"), ["error" in result for result in refused]) == (2, 3, [True] * 3)
    assert [(r["path"], r["added"], r["indexed"]) for r in (first, second)] == [
        ("Inbox/idea 2.md", True, True),
        ("Inbox/idea 2.md", False, True),
    ]
    inbox = {path.name: path.read_text() for path in (notes.root / "Inbox").iterdir()}
    assert inbox == {"idea.md": "mine", "idea 2.md": "a kite\n"}
    assert notes.found("kite") == ["Inbox/idea 2.md"]
    assert [(r["id"], r["outcome"]) for r in receipts(notes)] == [
        (first["receipt"], "added"),
        (second["receipt"], "duplicate"),
    ]
    assert "kite" not in str(receipts(notes))


def test_a_note_that_was_filed_elsewhere_is_not_added_again_unless_it_differs(notes):
    notes.write({"Filed/router.md": "password: one\n"}).index()
    assert add(notes, "router", "password: one")["path"] == "Filed/router.md"
    assert add(notes, "router", "password: two")["added"]


def test_a_note_that_was_filed_since_the_last_indexing_is_not_added_again(notes, cli, workspace):
    notes.write({"Inbox/idea.md": "a kite\n"}).index()
    (notes.root / "Inbox").rename(notes.root / "Filed")
    write(workspace, {"idea.md": "a kite"})
    assert cli("brain", "ingest", "idea.md").stdout == "idea.md is already there as Filed/idea.md\n"


def test_senders_at_the_same_moment_add_one_note(notes):
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda number: add(notes, f"n{number}", "same"), range(6)))
    assert sum(result["added"] for result in results) == len(os.listdir(notes.root / "Inbox")) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [(name, "x") for name in ("../up", "/abs", "a\\b", "..", ".hidden", "", "a\0b", "a\nb", "\ud800", "x" * 300)]
    + [("a", " \n"), ("a", "\0"), ("a", "\ud800"), pytest.param("a", "x" * (3 << 20), id="too long")],
)
def test_a_bad_name_or_text_writes_nothing(notes, name, text):
    with pytest.raises(PlannerError):
        add(notes, name, text)
    assert os.listdir(notes.root) == []


def test_a_link_never_leads_a_note_out_of_the_vault(notes, workspace):
    (notes.root / "Inbox").symlink_to(workspace)
    with pytest.raises(PlannerError, match="not a link"):
        add(notes, "a", "text")
    (notes.root / "Inbox").unlink()
    (notes.root / "Inbox").mkdir()
    for name in ("a.md", ".hermes-planner.draft"):
        (notes.root / "Inbox" / name).symlink_to(workspace / "target.md")
    assert add(notes, "a", "text")["path"] == "Inbox/a 2.md"
    assert os.listdir(workspace) == []
    assert [receipt["outcome"] for receipt in receipts(notes)] == ["failed", "added"]


def test_no_receipt_no_note(notes):
    write(data_folder(notes.home), {"receipts.db": "not a database" * 99})
    with pytest.raises(PlannerError):
        add(notes, "a", "text")
    assert os.listdir(notes.root) == []


@pytest.mark.parametrize("way", ["command", "API"])
def test_the_vault_is_scanned_once_and_then_only_the_new_note_is_indexed(notes, cli, serve, workspace, way):
    notes.write({"old.md": "a boiler", "latin.md": b"caf\xe9"})
    if way == "API":
        assert serve("--ingest").post("/v1/notes", {"name": "idea", "text": "a kite"})[1]["indexed"]
    else:
        assert cli("brain", "ingest", write(workspace, {"idea.md": "a kite"}) / "idea.md").returncode == 0
    last = LastRun.load(notes.vault)
    assert last.time < (notes.root / "Inbox/idea.md").stat().st_ctime + 0.02  # The clock for files moves in steps.
    assert (last.notes, last.skipped, sorted(notes.found("kite boiler"))) == (2, 1, ["Inbox/idea.md", "old.md"])


def test_indexing_only_some_notes_leaves_the_others_alone_unless_the_index_is_in_doubt(notes):
    notes.write({"old.md": "kite"}).index()
    notes.write({"new.md": "kite", "unseen.md": "kite"})
    index_now(notes.vault, only=["new.md", "new.md"])
    assert sorted(notes.found("kite")) == ["new.md", "old.md"]
    os.unlink(notes.vault.index_file)
    assert index_now(notes.vault, only=["new.md"])["notes"] == 3
