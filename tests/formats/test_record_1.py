"""Files as the first release wrote them. Every later release must read them, so never edit them to pass a test."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner.execution.authority.state import current
from hermes_planner.execution.plugins.recipes import load_recipes
from hermes_planner.execution.receipts.pruning import prune
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder

STORED = Path(__file__).with_name("record_1")
GUESS = "search_files:lay-of-the-land"
HEAD = "b6025e8652482e3422dadc6110f0f4c086fc2d4aaa7a4602ad1388f1be2a7c11"


@pytest.fixture(autouse=True)
def folder(home):
    folder = shutil.copytree(STORED, data_folder(home))
    with closing(sqlite3.connect(folder / "receipts.db")) as db:
        db.executescript((STORED / "receipts.sql").read_text(encoding="utf-8"))
    return folder


def test_every_receipt_is_verified_exported_and_shown(planner):
    verified = planner("receipts", "verify", "--json")
    assert (verified["entries"], verified["pruned"], verified["head"]) == (21, 40, HEAD)
    receipts = [json.loads(line) for line in planner("receipts", "export").splitlines()]
    turns, moves = ["shadow", "brief", "fallback", "shadow"], ["promote", "demote", "pause", "resume"]
    assert [receipt["decision"] for receipt in receipts] == ["demote", "prune", *turns, *moves, "accept"]
    for receipt in receipts:
        assert receipt["reason"] in planner("receipts", "show", receipt["id"])


def test_the_turns_are_reported_and_reflected_on(planner):
    report = planner("report", "--json")
    assert (report["decisions"], report["fallbacks"]) == ({"shadow": 2, "brief": 1, "fallback": 1}, {"request": 1})
    assert report["savings"]["estimated"]["tokens"]["net"] == 887
    assert [miss["subject"] for miss in report["misses"]] == ["out.md"]
    assert planner("reflect", "--json")["turns"] == 3


def test_the_chain_can_be_added_to_and_pruned_again(planner, folder, monkeypatch):
    # One stored turn was never closed, and must not be given up for its age.
    monkeypatch.setattr("hermes_planner.execution.receipts.pruning.TURN_OVER_AFTER_S", 50 * 365 * 86_400)
    assert prune(ReceiptStore(folder), "9999", "prune", "operator").removed == 4
    planner("pause")
    assert planner("receipts", "verify", "--json")["pruned"] == 48


def test_authority_stands_as_it_did_and_only_narrows_without_the_receipts(folder):
    def rungs():
        authority = current(folder)
        assert not authority.halt
        return [authority.rung_of(name) for name in ("session_search", "read_note", GUESS)]

    assert rungs() == ["brief", "rehearse", "rehearse"]
    (folder / "receipts.db").unlink()
    assert rungs() == ["rehearse"] * 3


def test_the_recipe_still_answers_to_its_request(folder):
    (recipe,) = load_recipes(folder)
    assert recipe.answers_to(["check", "order", "17"], "/srv/shop")
    assert [(read.tool, read.arguments) for read in recipe.reads] == [
        ("read_file", {"path": "budget.md"}),
        ("search_files", {"pattern": "late", "target": "content", "path": "."}),
    ]
