"""Whose work a stored message is, in a database that Hermes itself lays out."""

import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from reaper.crowd import reasons

pytestmark = pytest.mark.hermes

DAY = 86_400


@pytest.fixture
def store(home):
    subprocess.run([sys.executable, "-c", "import hermes_state; hermes_state.SessionDB()"], check=True)

    def store(conversation, role="assistant", source="cli", parent=None, age=60):
        """A message `age` seconds before the reaper's clock, which runs a day ahead."""
        with closing(sqlite3.connect(home / "state.db")) as db, db:
            db.execute(
                "INSERT OR IGNORE INTO sessions (id, source, parent_session_id, started_at) VALUES (?, ?, ?, 0)",
                (conversation, source, parent),
            )
            row = (conversation, role, time.time() + DAY - age)
            db.execute("INSERT INTO messages (session_id, role, timestamp) VALUES (?, ?, ?)", row)

    return store


@pytest.fixture
def session(crowd, home):
    def start(*tags, setup=""):
        """A session that has logged a line for each conversation in `tags`."""
        text = "".join(f"2026-01-01 00:00:00,000 INFO [{tag}] agent: a line\n" for tag in tags)
        log = f"log = open({str(home / 'logs/agent.log')!r}, 'a'); log.write({text!r}); log.flush()"
        return crowd.stand_in(setup=f"{log}\n{setup}")

    return start


def test_a_new_message_saves_the_session_that_wrote_it_and_no_other(store, session, reap):
    earlier, working, later = session("old"), session("busy"), session("other")
    store("old", age=DAY - 60), store("other", age=DAY - 60), store("busy")
    report = reap()
    assert set(reasons(report["targets"])) == {earlier.pid, later.pid}
    assert reasons(report["spared"])[working.pid].startswith("in use: a new message")


def test_a_message_that_the_log_cannot_place_saves_every_session(store, session, reap):
    sessions = [session(), session()]
    store("unlogged")
    assert set(reasons(reap()["spared"])) == {each.pid for each in sessions}


def test_a_subagents_messages_count_for_its_session(store, session, reap):
    parent = session("main")
    store("main", age=DAY - 60), store("helper", source="subagent", parent="main")
    assert list(reasons(reap()["spared"])) == [parent.pid]


def test_the_gateways_conversations_save_no_session(store, session, reap):
    idle = session()
    store("chat", source="telegram"), store("job", source="cron"), store("helper", source="subagent", parent="chat")
    assert list(reasons(reap()["targets"])) == [idle.pid]


def test_a_messenger_conversation_resumed_in_a_terminal_counts_for_it(store, session, reap):
    resumed = session("chat")
    store("chat", source="telegram")
    assert list(reasons(reap()["spared"])) == [resumed.pid]


def test_a_turn_that_failed_long_ago_and_a_pooled_connection_do_not_save_a_session_for_ever(store, session, reap):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"link = socket.create_connection({listener.getsockname()!r})"
        failed, pooled, waiting = session("failed"), session("pooled", setup=connect), session("slow", setup=connect)
        store("failed", "user", age=DAY - 60), store("pooled", age=DAY - 60), store("slow", "user", age=DAY - 60)
        report = reap()
    assert set(reasons(report["targets"])) == {failed.pid, pooled.pid}
    assert "in flight" in reasons(report["spared"])[waiting.pid]
