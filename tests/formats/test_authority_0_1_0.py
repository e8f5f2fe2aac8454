"""Authority, the queue and the config as release 0.1.0 left them, with what it printed. Never edit them."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from hermes_planner.execution.authority.state import current
from hermes_planner.execution.storage.toml_files import load_settings
from hermes_planner.execution.write.queue import WriteQueue

REPORTS = "/tmp/example/project/reports"


@pytest.fixture(autouse=True)
def stored(folder, monkeypatch):
    """The clock stands at a moment when neither the held action nor the trust has expired."""
    monkeypatch.setattr("time.time", lambda: 1_798_560_000.0)
    shutil.copytree(Path(__file__).with_name("authority_0_1_0"), folder)


def test_every_setting_keeps_its_value(folder):
    written = tomllib.loads((folder / "config.toml").read_text())
    assert load_settings(folder).model_dump(mode="json", exclude_unset=True) == written


def test_receipts_of_reads_and_of_writes_read_as_they_did(planner, folder):
    exported = (folder / "export.jsonl").read_text()
    assert planner("receipts", "export") == exported
    receipts = [json.loads(line) for line in exported.splitlines()]
    assert [r["subject"] for r in receipts if r["capability"] in ("promote", "demote")] == ["patch", "write_file"]
    for receipt in receipts:
        assert receipt["asked"] in planner("receipts", "show", receipt["id"])


def test_every_rung_holds_and_can_be_changed_further(planner, home, folder):
    authority, rungs = current(folder), WriteQueue(home).rungs
    assert (authority.paused, authority.problem) == (True, None)
    reads = [authority.rung_of(name) for name in ("session_search", "read_note", "read_file")]
    assert reads == ["brief", "rehearse", "rehearse"]
    assert (rungs.of("patch").rung, rungs.of("write_file").paths) == ("propose", (REPORTS,))
    assert [planner("demote", name, "--json")["to"] for name in ("write_file", "read_file")] == ["act", "shadow"]
    planner("receipts", "verify")


def test_the_queue_reads_as_it_did(planner, home, folder):
    assert planner("queue", "--json") == json.loads((folder / "queue.json").read_text())
    queue = WriteQueue(home)
    (order,) = queue.orders.where("state = 'waiting'")
    trusted = queue.rungs.of("write_file").receipt
    actions = [(action.state, action.trusted_by) for action in queue.actions_of(order.id)]
    assert (order.key, actions) == ("nightly", [("done", trusted), ("waiting", None), ("rejected", None)])


def test_what_a_person_is_shown_of_the_queue(planner, snapshot):
    (held,) = planner("queue", "--json")
    assert planner("queue") + planner("receipts", "show", held["id"]) == snapshot
