"""How many turns are held out when the operator has set nothing."""

import random

from hermes_planner.execution.receipts.entry import ReceiptEntry, new_receipt_id
from hermes_planner.execution.turn import holdout
from support.surfaces import READ


def add(store, count, arm, calls):
    fields = {"actor": "planner", "capability": "turn", "asked": "", "rung": None, "evidence": [], "reason": ""}
    for number in range(count):
        opening = ReceiptEntry.opening(
            new_receipt_id(), decision="brief", dry_run=False, arm=arm, holdout=0.1, **fields
        )
        closing = ReceiptEntry.closing(opening.receipt, outcome="completed", model_calls=calls + number % 2)
        store.extend([opening, closing])


def test_none_of_the_first_twenty_and_then_one_in_ten(agent, store, monkeypatch):
    agent.configure("# holdout is left to the layer")
    always = random.Random()
    always.random = lambda: 0.0
    monkeypatch.setattr(holdout, "_LOTS", always)
    assert list(map(bool, agent.turns(22, flags=READ))) == [True] * 20 + [False] * 2
    assert next(store.turns()).holdout == 0.1
    agent.configure("holdout = 0")
    assert agent.is_briefed()


def test_few_once_the_answer_is_clear(store):
    add(store, 40, "briefed", calls=1)
    add(store, 29, "holdout", calls=2)
    assert holdout.default_share(store) == 0.1
    add(store, 1, "holdout", calls=2)
    assert holdout.default_share(store) == 0.02


def test_an_unclear_answer_keeps_one_in_ten_until_more_could_not_help(store):
    add(store, 40, "briefed", calls=1)
    add(store, 40, "holdout", calls=1)
    assert holdout.default_share(store) == 0.1
    add(store, 160, "holdout", calls=1)
    assert holdout.default_share(store) == 0.02
