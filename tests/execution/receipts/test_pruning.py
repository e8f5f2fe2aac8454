import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes_planner.execution.receipts import chain, pruning
from hermes_planner.execution.receipts.entry import ago
from hermes_planner.execution.receipts.store import ReceiptStore
from support.entries import DAY, ending, opening, whole

PRUNE = ("receipts", "prune", "--older-than", "30d")


def ids(store):
    return [receipt.id for receipt in store.newest_first() if receipt.capability in ("turn", "patch")][::-1]


def tamper(store, *statements):
    with closing(sqlite3.connect(store.path)) as db, db:
        db.create_function("link", 5, lambda previous, *row: chain.link(previous, row))
        for statement in ("DROP TRIGGER no_update", "DROP TRIGGER no_delete", *statements):
            db.execute(statement)


@pytest.fixture
def aged(store):
    """Rows 1-2 and 4-5 are old; 3 is old and open; 6 is old, and closed only now by 9; 7-8 are new."""
    held = opening("held", 45, capability="patch")
    store.extend([*whole("a", 50), held, *whole("b", 40), opening("slow", 35), *whole("c"), ending("slow")])
    return store


def test_prune_removes_only_what_was_closed_long_ago_and_leaves_a_receipt(aged, planner):
    head = aged.verify().head
    result = planner(*PRUNE, "--json")
    assert (result["removed"], result["kept_open"], ids(aged)) == (2, 1, ["held", "slow", "c"])
    assert aged.find(*result["receipts"]).decision == "prune"
    assert b"request a" not in aged.path.read_bytes()
    assert planner("receipts", "verify", "--head", head, "--json")["pruned"] == 4
    assert planner("report", "--json")["turns"] == 2
    with closing(sqlite3.connect(aged.path)) as db, pytest.raises(sqlite3.IntegrityError, match="immutable"):
        db.execute("DELETE FROM entries")


def test_an_open_receipt_can_be_closed_after_a_prune_and_pruned_by_the_next(aged, planner):
    planner(*PRUNE)
    assert aged.append(ending("held", 31))
    assert planner(*PRUNE, "--json")["removed"] == 1
    assert (ids(aged), aged.verify().problem) == (["slow", "c"], None)


def test_a_turn_that_never_ended_is_pruned_once_it_cannot_be_running(store, planner):
    store.extend([opening("killed", 8), opening("running", 6), *whole("done", 5)])
    result = planner("receipts", "prune", "--older-than", "1d", "--json")
    assert (result["removed"], result["kept_open"], ids(store), store.verify().problem) == (2, 1, ["running"], None)


def test_a_dry_run_and_a_prune_with_nothing_to_do_change_nothing(aged, planner, snapshot):
    before = aged.path.read_bytes()
    assert planner(*PRUNE, "--dry-run", "--json")["removed"] == 2
    assert planner("receipts", "prune", "--older-than", "99999999w", "--json")["removed"] == 0
    assert planner("receipts", "prune", "--older-than", "30", status=2) == snapshot
    assert aged.path.read_bytes() == before


def test_prune_does_not_hand_back_the_days_model_calls(store, planner):
    store.extend([*whole("old", 2, decision="send"), *whole("today", decision="send")])
    planner("receipts", "prune", "--older-than", "0s")
    assert ids(store) == ["today"]


def test_prune_refuses_to_remove_the_trace_of_tampering(aged, shown, snapshot):
    tamper(aged, "UPDATE entries SET body = replace(body, 'request a', 'innocent') WHERE seq = 1")
    assert shown(*PRUNE, status=1) == snapshot
    assert aged.count() == 5


REHASH_ROW_3 = """UPDATE entries SET hash = link(
    (SELECT json_extract(body, '$.gaps[0][3]') FROM entries WHERE seq = 10), seq, receipt, phase, body) WHERE seq = 3"""


@pytest.mark.parametrize(
    ("statements", "row"),
    [
        (["DELETE FROM entries WHERE seq = 3"], 3),
        (["DELETE FROM entries WHERE seq = 6"], 6),
        (["DELETE FROM entries WHERE seq >= 10"], 1),
        (["UPDATE entries SET body = replace(body, 'request', 'x') WHERE seq = 3", REHASH_ROW_3], 3),
        (["UPDATE entries SET body = 'not json' WHERE seq = 7"], 7),
        (["UPDATE turns SET model_calls = 9 WHERE seq = 7"], 7),
        (["INSERT INTO tallies VALUES (1, 'read_file', 9, 9, 9, 9, 0, 0)"], 1),
        (["INSERT INTO tallies VALUES (99, 'read_file', 9, 9, 9, 9, 0, 0)"], 99),
    ],
)
def test_tampering_still_shows_after_a_prune(aged, planner, statements, row):
    planner(*PRUNE)
    tamper(aged, *statements)
    assert planner("receipts", "verify", "--json", status=1)["row"] == row


def test_a_head_noted_earlier_exposes_a_chain_rewritten_whole(aged, planner, snapshot):
    head = aged.verify().head
    aged.path.unlink()
    aged.extend(whole("c"))
    planner("receipts", "verify")
    assert planner("receipts", "verify", "--head", head, status=1) == snapshot


def test_a_prune_during_a_verify_is_not_taken_for_tampering(aged, monkeypatch):
    walk = chain._walk

    def pruned_meanwhile(*arguments):
        monkeypatch.setattr(chain, "_walk", walk)
        pruning.prune(aged, ago(30 * DAY), "prune", "operator")
        return walk(*arguments)

    monkeypatch.setattr(chain, "_walk", pruned_meanwhile)
    assert aged.verify()[2:] == (None, None, None, 4)


@given(st.lists(st.sampled_from([*"abcdef", "prune"]), max_size=20))
@settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
def test_the_chain_stays_sound_however_receipts_and_prunes_interleave(tmp_path_factory, monkeypatch, steps):
    monkeypatch.setattr(pruning, "BATCH", 2)
    monkeypatch.setattr(pruning, "_PAUSE_S", 0)
    store, running = ReceiptStore(tmp_path_factory.mktemp("store")), {}
    for number, step in enumerate([*steps, "prune"]):
        if step == "prune":
            pruning.prune(store, ago(DAY), "prune", "operator")
        elif step in running:
            store.append(ending(running.pop(step), 2))
        else:
            store.append(opening(running.setdefault(step, f"{step}{number}"), 2))
    assert (ids(store), store.verify().problem) == (list(running.values()), None)
