import pytest

from hermes_planner.execution.receipts.entry import ReceiptEntry
from support.entries import opening


def test_the_list(released, planner, snapshot):
    assert planner("receipts") == snapshot
    assert planner("receipts", "--limit", 1).splitlines()[1].split() == planner("receipts").splitlines()[1].split()


@pytest.mark.parametrize("age", [1, 2, 3, 4, 5], ids=["recipe", "fallback", "search", "briefed", "shadow"])
def test_show(released, store, planner, age, snapshot):
    assert planner("receipts", "show", list(store.newest_first())[age].id[:8]) == snapshot


def test_verify(released, planner, snapshot):
    assert planner("receipts", "verify") == snapshot


def test_with_no_receipts(planner, snapshot):
    assert [planner("receipts"), planner("receipts", "show", status=2)] == snapshot


def test_an_id_must_name_one_receipt(store, planner, snapshot):
    store.extend([opening("aa"), opening("ab")])
    assert [planner("receipts", "show", start, status=2) for start in ("a", "b", "\udcff")] == snapshot


def test_whatever_a_receipt_holds_is_shown_as_text(store, planner, snapshot):
    common = {"actor": "a", "capability": "order", "rung": "act", "decision": "run", "reason": "why", "time": "noon"}
    held = {"order": "o1", "preview": "-old\n+new\x1b[2J\n", "arguments": {"path": "a.md", "more": {"deep": [7]}}}
    ended = {"result": "went well", "actions": ["a1", "a2"], "deliveries": [{"to": "mail", "sent": False}], "calls": 0}
    asked = "tidy \x1b[31m[red]up[/red]"
    store.append(
        ReceiptEntry.opening("abc", asked=asked, evidence=["a.md was absent"], dry_run=False, **common, **held)
    )
    store.append(ReceiptEntry.closing("abc", outcome="done", closed="dusk", **ended))
    printed = planner("receipts") + planner("receipts", "show", "abc")
    assert "\x1b" not in printed
    assert printed == snapshot
