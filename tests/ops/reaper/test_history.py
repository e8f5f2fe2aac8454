"""Whose work a stored message is, in a database that Hermes itself lays out."""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from support.processes import reasons
from support.varying import steady

pytestmark = pytest.mark.hermes

DAY = 86_400


@pytest.fixture(scope="module")
def empty_history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    create = [sys.executable, "-c", "import hermes_state; hermes_state.SessionDB().close()"]
    subprocess.run(create, env={"HOME": str(folder), "HERMES_HOME": str(folder)}, check=True)
    return folder / "state.db"


@pytest.fixture
def store(home, empty_history):
    shutil.copy(empty_history, home)

    def store(conversation, role="assistant", source="cli", parent=None, age=60, began=DAY):
        """A message `age` seconds before the reaper's clock, which runs a day ahead, after one that opens it."""
        with closing(sqlite3.connect(home / "state.db")) as db, db:
            db.execute(
                "INSERT OR IGNORE INTO sessions (id, source, parent_session_id, started_at) VALUES (?, ?, ?, 0)",
                (conversation, source, parent),
            )
            rows = [(conversation, "user", time.time() + DAY - began), (conversation, role, time.time() + DAY - age)]
            db.executemany("INSERT INTO messages (session_id, role, timestamp) VALUES (?, ?, ?)", rows)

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


def test_a_conversation_begun_long_after_a_session_fell_silent_does_not_save_it(store, session, reap):
    abandoned = session()
    store("later", began=DAY - 7200), store("helper", source="subagent", parent="later", began=600)
    assert list(reasons(reap()["targets"])) == [abandoned.pid]


def test_a_conversation_that_waited_for_a_long_turn_saves_the_session(store, session, reap):
    working = session()
    store("long", age=DAY - 7000), store("queued", began=DAY - 7200)
    assert list(reasons(reap()["spared"])) == [working.pid]


def test_a_subagents_messages_count_for_its_session(store, session, reap):
    parent = session("main")
    store("main", age=DAY - 60), store("helper", source="subagent", parent="main")
    assert list(reasons(reap()["spared"])) == [parent.pid]


@pytest.mark.parametrize(("tags", "at_work"), [(("bg_1", "main"), "bg_1"), (("main", "bg_1"), "main")])
def test_a_background_task_and_its_chat_both_count_whichever_logged_last(store, session, reap, tags, at_work, snapshot):
    earlier, working = session("old"), session(*tags)
    store("old", age=DAY - 60), store(tags[-1], age=DAY - 60), store(at_work, "tool")
    report = reap()
    assert list(reasons(report["targets"])) == [earlier.pid]
    assert steady(reasons(report["spared"])[working.pid]) == snapshot


def test_a_background_command_on_another_machine_saves_the_session_that_started_it(
    store, session, reap, home, snapshot
):
    resumed, building = session("resumed"), session("build", "next")
    for conversation in ("resumed", "build", "next"):
        store(conversation, age=DAY - 60)
    jobs = [
        {"pid": 7, "pid_scope": "sandbox", "session_key": "build", "started_at": time.time() + 30},
        {"pid": 8, "pid_scope": "sandbox", "session_key": "resumed", "started_at": time.time() - DAY},
    ]
    (home / "processes.json").write_text(json.dumps(jobs))
    report = reap()
    assert list(reasons(report["targets"])) == [resumed.pid]
    assert steady(reasons(report["spared"])[building.pid]) == snapshot


def test_a_remote_command_that_another_hermes_wiped_off_the_list_still_saves_its_session(store, session, reap, home):
    idle, building = session("idle"), session("build")
    store("build", role="tool", age=DAY - 50), store("build", age=DAY - 60), store("idle", age=DAY - 60)
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        db.execute("UPDATE messages SET content = ? WHERE role = 'tool'", ['{"output": "Background process started"}'])
    (home / "processes.json").write_text("[]")
    (home / "config.yaml").write_text("terminal: {backend: ssh}")
    assert list(reasons(reap()["targets"])) == [idle.pid]
    (home / "config.yaml").write_text("terminal: {backend: local}")
    assert list(reasons(reap()["targets"])) == [building.pid]


def test_the_gateways_conversations_save_no_session(store, session, reap):
    idle = session()
    store("chat", source="telegram"), store("job", source="cron"), store("helper", source="subagent", parent="chat")
    assert list(reasons(reap()["targets"])) == [idle.pid]


def test_a_messenger_conversation_resumed_in_a_terminal_counts_for_it(store, session, reap):
    resumed = session("chat")
    store("chat", source="telegram")
    assert list(reasons(reap()["spared"])) == [resumed.pid]


def test_a_turn_that_failed_long_ago_and_a_pooled_connection_do_not_save_a_session_for_ever(
    store, session, reap, snapshot
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"link = socket.create_connection({listener.getsockname()!r})"
        failed, pooled, waiting = session("failed"), session("pooled", setup=connect), session("slow", setup=connect)
        store("failed", "user", age=DAY - 60), store("pooled", age=DAY - 60), store("slow", "user", age=DAY - 60)
        report = reap()
    assert set(reasons(report["targets"])) == {failed.pid, pooled.pid}
    assert steady(reasons(report["spared"])[waiting.pid]) == snapshot


@pytest.mark.parametrize(("family", "host"), [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_a_connection_that_a_local_model_has_answered_and_keeps_open_is_no_request(store, session, reap, family, host):
    try:
        listener = socket.create_server((host, 0), family=family)
    except OSError:
        pytest.skip(f"cannot listen on {host}")
    ask = f"link = socket.create_connection({listener.getsockname()[:2]!r}); link.send(b'?')"
    with listener:
        sessions = {name: session(name, setup=ask) for name in ("answered", "streaming", "unanswered")}
        with listener.accept()[0] as answered, listener.accept()[0] as streaming:
            answered.send(b"!"), streaming.send(b"!")
            store("answered", age=DAY), store("streaming", "user", age=DAY), store("unanswered", age=DAY)
            assert reap(clock=lambda: time.time() + 700, idle=600)["targets"] == []
            time.sleep(0.3)
            report = reap(clock=lambda: time.time() + 700, idle=0.2)
    assert list(reasons(report["targets"])) == [sessions["answered"].pid]
