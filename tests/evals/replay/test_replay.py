"""Histories are written through Hermes's own SessionDB."""

import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hermes_planner import Host, Layer
from hermes_planner.evals.replay.run import MAX_DISTINCT, Commonest, replay
from hermes_planner.execution.history import export
from hermes_planner.execution.history.turns import History
from hermes_planner.execution.turn.pipeline import Pipeline
from support.files import write


def session_db(path):
    from hermes_state import SessionDB

    return SessionDB(path)


class Past:
    def __init__(self, home, workspace):
        self.home, self.path, self.db, self.workspace = (
            home,
            home / "state.db",
            session_db(home / "state.db"),
            workspace,
        )
        self.calls = 0

    def session(self, name, source="cli", **columns):
        self.db.create_session(name, source, **{"cwd": str(self.workspace)} | columns)
        self.name = name

    def turn(self, request, *paths, **user_columns):
        """The agent reads each path in a model call of its own, then answers."""
        self.db.append_message(self.name, "user", request, **user_columns)
        for path in paths:
            self.calls += 1
            function = {"name": "read_file", "arguments": json.dumps({"path": path})}
            self.db.append_message(self.name, "assistant", tool_calls=[{"id": f"c{self.calls}", "function": function}])
            self.db.append_message(self.name, "tool", '{"content": "1|x"}', tool_call_id=f"c{self.calls}")
        self.db.append_message(self.name, "assistant", "Done.")

    def replay(self, path=None, **options):
        return replay(export.open_history(self.home, path), self.home, Host(), **options)

    def history(self):
        return History(export.open_history(self.home))

    def requests(self):
        return [turn.request for turn in self.history().turns()]

    def export(self):
        return "".join(json.dumps(session, ensure_ascii=False) + "\n" for session in self.db.export_all())

    def alter(self, sql):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute(sql)


@pytest.fixture
def past(home, workspace):
    past = Past(home, write(workspace, {"a.md": "Alpha\n", "b.md": "Beta\n", "deep/c.md": "Gamma\n"}))
    past.session("one")
    yield past
    past.db.close()


@pytest.mark.hermes
def test_it_shows_precision_recall_savings_and_the_commonest_misses(past, snapshot, shown):
    past.turn("Read a.md", "a.md", "deep/c.md")
    past.session("two")
    past.turn("Read b.md", str(past.workspace / "deep/c.md"))
    report = past.replay()
    assert report["capabilities"]["read_file"] == {
        "planned": 2,
        "confirmed": 1,
        "precision": 0.5,
        "actual": 3,
        "foreseen": 1,
        "recall": 0.333,
    }
    assert report["missed"] == [{"capability": "read_file", "subject": "deep/c.md", "count": 2}]
    assert shown("replay") == snapshot


@pytest.mark.hermes
def test_only_the_users_own_words_are_planned_and_subagents_are_skipped(past):
    past.turn('[Replying to: "Read b.md"]\n\nRead a.md')
    past.turn([{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "data:,"}}])
    past.session("child", "subagent", parent_session_id="one")
    past.turn("Read b.md", "b.md")
    assert [request.strip() for request in past.requests()] == ["Read a.md", "What is this?"]
    assert past.replay()["skipped"]["subagent_sessions"] == 1


@pytest.mark.hermes
def test_a_nudge_from_hermes_continues_the_turn(past):
    past.turn("Read a.md")
    past.turn("[System: Continue now. Execute the required tool calls]", "a.md")
    (turn,) = past.history().turns()
    assert [(call.tool, call.round) for call in turn.calls] == [("read_file", 2)]


@pytest.mark.hermes
def test_a_file_read_long_ago_counts_as_held_even_if_edited_since(past):
    past.turn("Read a.md", "a.md")
    for number in range(30):
        past.turn(f"Thanks {number}")
    past.turn("What is in a.md?")
    write(past.workspace, {"a.md": "Edited after the conversation\n"})
    assert past.replay()["capabilities"]["read_file"]["planned"] == 1


@pytest.mark.hermes
def test_a_late_turn_is_planned_from_the_evidence_that_a_live_turn_would_have(past, monkeypatch):
    past.turn("Read a.md", "a.md", "gone.md")
    past.turn("Thanks")
    past.turn("And the other?", "deep/c.md", "./a.md")
    history = past.db.get_messages("one")
    past.turn("Compare a.md with b.md")
    seen, plan = [], Pipeline.plan
    monkeypatch.setattr(Pipeline, "plan", lambda *arguments: seen.append(plan(*arguments)) or seen[-1])
    past.replay()
    with Layer(flags=()) as layer:
        layer.plan("Compare a.md with b.md", cwd=past.workspace, history=history)
    *_, replayed, live = seen
    assert [held.path for held in live.evidence.held] == ["deep/c.md", "a.md"]
    assert replayed.evidence == live.evidence


@pytest.mark.hermes
def test_a_bare_name_is_found_in_a_workspace_too_large_to_list(past):
    write(past.workspace, {f"file{number}.txt": "" for number in range(450)})
    past.turn("Hello")
    past.turn("Read c.md", "deep/c.md")
    assert past.replay()["avoidable_calls"] == 1


@pytest.mark.hermes
def test_a_briefed_turn_is_no_false_alarm(past):
    with Layer(flags=()) as layer:
        briefing = layer.plan("Read a.md", cwd=past.workspace, read=True)["briefing"]
    past.turn("Read a.md", api_content=f"Read a.md\n\n{briefing}")
    report = past.replay()
    assert (report["briefed_turns"], report["planned"], report["unused"]) == (1, 0, [])


@pytest.mark.hermes
def test_an_unasked_read_saves_nothing_once_its_own_rung_is_lowered(past, cli):
    past.turn(f'Traceback (most recent call last):\n  File "{past.workspace}/app.py", line 1\nKeyError: 1', "app.py")
    write(past.workspace, {"app.py": "{}[1]\n"})
    assert past.replay()["avoidable_calls"] == 1
    assert cli("demote", "read_file:in-the-traceback").returncode == 0
    assert past.replay()["avoidable_calls"] == 0


@pytest.mark.hermes
def test_compressed_turns_count_once_and_turns_taken_back_do_not_count(past):
    past.turn("Read a.md", "a.md")
    past.turn("Read b.md", "b.md")
    summary = {"role": "user", "content": "[CONTEXT COMPACTION — REFERENCE ONLY] Files were read."}
    past.db.archive_and_compact("one", [summary, *past.db.get_messages("one")[4:]])
    past.turn("Again")
    past.turn("Again")
    past.turn("A slip")
    past.db.rewind_to_message("one", past.db.get_messages("one")[-2]["id"])
    kept = past.db.get_messages("one")
    past.session("branch", parent_session_id="one")
    past.db.replace_messages("branch", kept)
    past.turn("Onward")
    assert past.requests() == ["Read a.md", "Read b.md", "Again", "Again", "Onward"]


@pytest.mark.hermes
def test_a_directory_that_is_gone_is_counted_or_stood_in_for(past):
    past.session("moved", cwd="/no/such/folder")
    past.turn("Read a.md", "a.md")
    assert past.replay()["skipped"]["folder_gone_turns"] == 1
    assert past.replay(cwd=str(past.workspace))["avoidable_calls"] == 1


@pytest.mark.hermes
def test_a_turn_that_cannot_be_planned_is_counted_with_its_reason(past, snapshot):
    past.turn("x" * 100_001)
    past.turn("Read a.md", "a.md")
    report = past.replay()
    assert (report["turns"], report["skipped"]["failed_turns"]) == (1, 1)
    assert report["failures"] == snapshot


@pytest.mark.hermes
@pytest.mark.parametrize(
    ("damage", "left"),
    [
        ("UPDATE messages SET tool_calls = '[{' WHERE id = 6", ["Read a.md", "Read c.md"]),
        ("UPDATE messages SET tool_calls = '[{}]' WHERE id = 6", ["Read a.md", "Read c.md"]),
        ("UPDATE messages SET role = 'asistant' WHERE id = 6", ["Read a.md", "Read c.md"]),
        ("UPDATE messages SET content = CAST(x'ff' AS TEXT) WHERE id = 5", ["Read a.md", "Read c.md"]),
        ("UPDATE messages SET content = char(0) || 'json:[' WHERE id = 7", ["Read a.md", "Read b.md", "Read c.md"]),
    ],
)
def test_a_damaged_row_is_counted_and_costs_at_most_its_own_turn(past, damage, left):
    for name in "abc":
        past.turn(f"Read {name}.md", f"{name}.md")
    past.alter(damage)
    history = past.history()
    assert [(turn.request, len(turn.calls)) for turn in history.turns()] == [(request, 1) for request in left]
    assert (history.skipped["damaged_rows"], history.damage) == (1, [f"message {damage[-1]}"])


@pytest.mark.hermes
def test_a_damaged_page_costs_only_the_rows_on_it(past):
    for number in range(12):
        past.turn(f"Request number {number:02} " + "-" * 1500)
    past.db.close()
    data, size = bytearray(past.path.read_bytes()), 4096
    start = data.index(b"oneuserRequest number 06") // size * size
    data[start : start + size] = bytes(size)
    past.path.write_bytes(data)
    report = past.replay()
    assert report["skipped"]["damaged_rows"] > 0
    assert 8 <= report["turns"] < 12


@pytest.mark.hermes
def test_an_export_survives_windows_and_damaged_lines(past, tmp_path, monkeypatch):
    past.turn("Read a.md 주세요\u2028", "a.md")
    clean = past.replay()
    monkeypatch.setattr(export, "MAX_LINE_BYTES", 20_000)
    saved = "\ufeff" + past.export().replace("\n", "\r\n\r\n") + "[1]\n" + "x" * 50_000 + "\n" + past.export()[:90]
    report = past.replay(write(tmp_path, {"saved.txt": saved}) / "saved.txt")
    assert report["damage"] == ["line 3", "line 4 (over 20,000 bytes)", "line 5"]
    assert report | {"damage": [], "skipped": clean["skipped"]} == clean


@pytest.mark.hermes
@pytest.mark.parametrize(
    "files", [["state.db"], ["state.db", "state.db-wal"], ["state.db", "state.db-wal", "state.db-shm"]]
)
def test_no_file_is_created_or_changed_beside_the_database(past, tmp_path, files):
    past.turn("Read a.md", "a.md")
    if len(files) == 1:
        past.db.close()
    (copy := tmp_path / "a backup? #1").mkdir()
    for name in files:
        shutil.copy(past.home / name, copy)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in copy.iterdir()}
    assert past.replay(copy / "state.db")["turns"] == 1
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in copy.iterdir()} == before


@pytest.mark.hermes
def test_hermes_may_start_and_rewrite_the_database_in_the_middle_of_a_replay(past):
    past.turn("First")
    past.session("two")
    past.turn("Second")
    past.db.close()
    turns = past.history().turns()
    assert next(turns).request == "First"
    past.db = session_db(past.path)
    past.turn("Third")
    past.db.close()
    assert [turn.request for turn in turns] == ["Second", "Third"]


@pytest.mark.hermes
def test_secrets_and_escape_codes_do_not_reach_the_terminal(past, snapshot, shown):
    past.turn("Hello", "\x1b[2J/ghp_MadeUpMadeUpMadeUp0000")
    assert (text := shown("replay")) == snapshot
    assert "\x1b" not in text


@pytest.mark.hermes
def test_a_long_subject_is_masked_before_it_is_cut(past):
    past.turn("Hello", f"{'x' * 80}/ghp_MadeUpMadeUpMadeUp0000")
    assert [miss["subject"] for miss in past.replay()["missed"]] == [f"{'x' * 80}/[REDACTED]"]


@pytest.mark.hermes
def test_a_terminal_gets_a_progress_bar(past):
    past.turn("Hello")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "hermes_planner", "replay", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert re.search(rb"100%.* turn 1", terminal.read(4096))
    assert json.loads(done.stdout)["turns"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"# Notes\n", "neither a state.db nor"),
        (b"SQLite format 3\0" + b"?" * 5000, "cannot be read"),
    ],
)
def test_what_is_no_history_gets_one_line_and_exit_2(home, cli, content, cause):
    if content:
        (home / "state.db").write_bytes(content)
    done = cli("replay")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_the_commonest_miss_survives_any_number_of_rare_ones():
    misses = Commonest("subject")
    for number in range(3 * MAX_DISTINCT):
        misses.add(f"rare{number}" if number % 100 else "common")
    assert misses.as_json()[0] == {"subject": "common", "count": 3 * MAX_DISTINCT // 100}
