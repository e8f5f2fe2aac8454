import contextvars
import threading

import pytest

from hermes_planner import Layer, hookimpl
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.turn.boundary import (
    BREAKER_OPEN,
    FAILURES_TO_OPEN,
    MAX_STUCK,
    OPEN_S,
    Boundary,
    Deadline,
    Fault,
)
from hermes_planner.planner.evidence import MAX_REQUEST_CHARS
from support.files import write
from support.waiting import until


@pytest.fixture
def store(home, workspace):
    write(workspace, {"a.md": "the text"})
    return ReceiptStore(write(home / "plugin-data/planner", {"config.toml": "deadline_ms = 30000"}))


def cause_of(boundary, work, seconds=30):
    try:
        return boundary.run(work, Deadline(seconds), contextvars.copy_context())
    except Fault as fault:
        return fault.cause


def test_the_breaker_opens_and_then_tries_once_more():
    now = [0.0]
    boundary = Boundary(clock=lambda: now[0])
    assert [cause_of(boundary, lambda: 1 / 0) for _ in range(FAILURES_TO_OPEN)] == ["error"] * FAILURES_TO_OPEN
    assert cause_of(boundary, lambda: "ran") == BREAKER_OPEN
    now[0] += OPEN_S + 1
    assert [cause_of(boundary, lambda: 1 / 0) for _ in range(2)] == ["error", BREAKER_OPEN]
    now[0] += OPEN_S + 1
    assert cause_of(boundary, lambda: "ran") == "ran"


def test_hung_threads_do_not_pile_up():
    released, boundary = threading.Event(), Boundary(clock=iter(range(0, 10**9, 1000)).__next__)
    causes = [cause_of(boundary, released.wait, 0.01) for _ in range(MAX_STUCK + 1)]
    released.set()
    assert causes == ["deadline"] * MAX_STUCK + [BREAKER_OPEN]
    until(lambda: cause_of(boundary, lambda: "ran") == "ran")


def test_with_no_flag_a_turn_does_nothing(store, workspace):
    with Layer(flags=["READ"]) as layer, layer.begin("Read a.md", cwd=workspace) as turn:
        assert turn.briefing == ""
    assert not store.path.exists()


def test_oversized_requests_fall_back_without_opening_the_breaker(store, workspace):
    with Layer(flags=["SHADOW", "READ"]) as layer:
        for _ in range(FAILURES_TO_OPEN + 1):
            layer.begin("a.md " * MAX_REQUEST_CHARS, cwd=workspace).end()
        assert "the text" in layer.begin("Read a.md", cwd=workspace).briefing
    assert sorted(receipt.cause or "" for receipt in store.newest_first()) == ["", *["request"] * 4]


def test_a_receipt_holds_no_secret_and_no_contents(store, workspace):
    with Layer(flags=["SHADOW", "READ"]) as layer, layer.begin("Read a.md with TOKEN=hush1", cwd=workspace) as turn:
        turn.saw_tool_call("write_file", {"path": "b.md", "content": "hush2"})
        turn.saw_tool_call("terminal", {"command": "cat > c.md <<E\nhush3\nE"})
        turn.saw_tool_call("web_search", {"query": "password=hush4"})
        turn.end()
    (receipt,) = (turn.stored for turn in store.turns())
    assert receipt["asked"] == "Read a.md with TOKEN=[REDACTED]"
    assert receipt["scores"]["unforeseen_writes"] == ["write_file", "terminal"]
    assert b"hush" not in store.path.read_bytes() and b"the text" not in store.path.read_bytes()
    assert (store.path.stat().st_mode & 0o777, store.path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_another_sink_gets_each_entry_and_cannot_lose_a_receipt(store, workspace):
    copies = []

    class Sinks:
        @hookimpl
        def receipt_sinks(self):
            return [lambda entry: 1 / 0, copies.append]

    with Layer(flags=["SHADOW"], plugins=[Sinks()]) as layer:
        layer.begin("Read a.md", cwd=workspace).end()
        until(lambda: len(copies) >= 2)  # Closing waits only the default deadline if the config is not yet read.
    assert [entry.phase for entry in copies] == ["open", "close"]
    assert [receipt.outcome for receipt in store.newest_first()] == ["completed"]


def test_only_configured_platforms_are_briefed(store, workspace, cli):
    with Layer(flags=["SHADOW", "READ"]) as layer:
        assert layer.begin("Read a.md", cwd=workspace, platform="telegram").briefing == ""
        assert 'platforms = ["cli", "tui", "telegram"]' in cli("status").stdout
        write(store.path.parent, {"config.toml": 'deadline_ms = 30000\nplatforms = ["cli", "tui", "telegram"]'})
        assert "the text" in layer.begin("Read a.md", cwd=workspace, platform="telegram").briefing
    assert "unbriefed" not in cli("status").stdout


def test_a_secret_is_not_cut_into_a_piece_that_would_go_unmasked(store, workspace):
    with Layer(flags=["SHADOW"]) as layer, layer.begin("Search", cwd=workspace) as turn:
        turn.saw_tool_call("web_search", {"query": "x " * 140 + "ghp_" + "hush" * 10})
    until(lambda: any(turn.calls for turn in store.turns()))
    assert b"hush" not in store.path.read_bytes()


def test_a_turn_in_which_nobody_asked_anything_is_recorded_and_not_scored(store, workspace):
    with Layer(flags=["SHADOW"]) as layer, layer.begin("", cwd=workspace) as turn:
        turn.saw_tool_call("read_file", {"path": "a.md"})
    until(lambda: any(turn.calls for turn in store.turns()))
    (receipt,) = (turn.stored for turn in store.turns())
    assert (receipt["scores"], receipt["record"], store.verify().problem) == (None, {}, None)
