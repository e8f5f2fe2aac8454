import re

import pytest

from hermes_planner.execution.receipts.pruning import trim
from support.surfaces import QUESTION, READ

WRITE = ("write_file", {"path": "out.md"})


@pytest.fixture
def trimmed(agent, store):
    """Twelve briefed turns, of which the oldest have lost their detail. Each of the first six made a write."""
    agent.configure("receipt_detail_mb = 0.002")
    agent.turns(6, flags=READ, anyway=[WRITE], request=f"{QUESTION} {'Say it at length. ' * 9}")
    agent.turns(6, flags=READ)
    return list(store.turns())


def test_old_detail_goes_at_the_ceiling_and_every_decision_stays(trimmed, store, planner):
    newest, *_, oldest = trimmed
    assert [turn.decision for turn in trimmed] == ["brief"] * 12
    assert newest.plan.tasks and not newest.detail_removed and "saved_calls" not in newest.stored
    assert oldest.detail_removed and oldest.plan is None and len(oldest.asked) == 80
    assert 0 < store.query("SELECT sum(length(packed)) FROM details")[0][0] <= 2_000
    for arguments in (["receipts", "verify"], ["receipts", "export"], ["reflect"]):
        planner(*arguments)


def test_the_reports_figures_are_the_same_after_a_trim(agent, store, planner):
    def figures():
        return planner("report", "--json") | {"generated": None, "misses": None}

    agent.turns(6, flags=READ, anyway=[WRITE])
    agent.turns(6)
    before = figures()
    trim(store, 1)
    assert all(turn.detail_removed for turn in store.turns())
    assert figures() == before
    assert (before["unforeseen_writes"][0]["turns"], before["savings"]["estimated"]["avoidable_calls"]) == (6, 6)
    assert store.verify().problem is None


def test_show_names_what_is_left_of_a_turn(trimmed, planner, snapshot):
    printed = planner("receipts", "show", trimmed[-1].id)
    assert re.sub(r"(?m)^(id|time|closed|held_ms|briefing_chars)( +).*", r"\1\2…", printed) == snapshot
