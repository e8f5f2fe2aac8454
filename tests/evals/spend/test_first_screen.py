"""What `report` says on the day of installation, from Hermes's own history and with no flag set."""

import re
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.jobs_world import REAL_SHAPES, START, TRAPS, Job, Past, command, write_history
from benchmarks.operator_history import write_operator


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def sql(home, statement):
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        return db.execute(statement).fetchall()


@pytest.mark.hermes
def test_the_first_screen_answers_where_what_is_broken_and_what_to_do(home, planner, snapshot, tmp_path):
    write_operator(home)
    assert planner("report") == snapshot(name="priced")
    assert [line for line in planner("status", status=0).splitlines() if line.startswith("! job")] == snapshot(
        name="status"
    )
    planner("report", "--html", tmp_path / "page.html")
    assert "tar: /mnt/nas" in (page := (tmp_path / "page.html").read_text()) and "Precision" not in page
    sql(home, "UPDATE sessions SET estimated_cost_usd = 0")
    assert planner("report") == snapshot(name="without prices")


def test_a_copied_history_with_no_list_of_jobs_and_no_system_prompts_still_names_what_is_broken(home, planner):
    write_operator(home)
    (home / "cron/jobs.json").unlink()
    sql(home, "UPDATE sessions SET system_prompt = NULL")
    assert re.findall(r"! (\S+):", planner("report")) == ["monitor", "backup", "digest"]
    report = planner("report", "--json")
    assert report["bill"]["makeup"]["schemas"] < 0.7 and "pause" not in {each["kind"] for each in report["remedies"]}


@pytest.mark.parametrize(
    ("prompt", "health"), [("Please tell me if the disk is full.", "duplicate"), ("Tell me if the swap is full.", "ok")]
)
def test_a_job_that_watches_another_part_of_the_same_output_is_no_duplicate(home, planner, prompt, health):
    jobs = [Job("first", 60, "Tell me if the disk is full.", None), Job("second", 60, prompt, None)]
    past = Past([command("./usage.sh", "disk 40%, swap 3%")])
    write_history(home, [(job, START + timedelta(hours=n), past) for job in jobs for n in range(6)])
    assert {job["job"]: job["health"] for job in planner("report", "--json")["jobs"]} == {
        "first": "ok",
        "second": health,
    }


def test_spend_is_what_hermes_recorded_and_a_long_chat_is_spread_over_its_days(home, planner):
    write_operator(home, datetime.now(UTC))
    totals = """SELECT source, sum(api_call_count), sum(input_tokens + output_tokens + cache_read_tokens),
        round(sum(estimated_cost_usd), 6) FROM sessions GROUP BY 1 ORDER BY 4 DESC"""
    report = planner("report", "--json")
    assert [tuple(row.values()) for row in report["spend"]] == sql(home, totals)
    assert {job["name"]: job["health"] for job in report["jobs"]} == {
        **dict.fromkeys(("board", "news", "sensor"), "ok"),
        "board2": "duplicate",
        "monitor": "empty",
        "backup": "failing",
        "digest": "unanswered",
    }
    week = {row["source"]: row["model_calls"] for row in planner("report", "--since", "7.1d", "--json")["spend"]}
    assert week["telegram"] == 7 * 3 * 2


def test_sound_jobs_are_not_called_broken(home, planner):
    def finds_its_way(now, random):
        tries = [command("python poll.py", "python: command not found", 127), command("python3 poll.py")]
        return Past([*tries, command("ls /old", "No such file or directory", 2), command("tail a.log", "fatal: old")])

    evening = replace(REAL_SHAPES[4], id="evening", fields={"schedule": {"kind": "cron", "expr": "0 20 * * *"}})
    jobs = [*REAL_SHAPES[2:], *TRAPS, evening, Job("poll", 7, "Poll.", finds_its_way)]
    write_history(home, [(job, *run) for job in jobs for run in job.runs(40, seed=5)])
    assert {(job["health"], job["jump"]) for job in planner("report", "--json")["jobs"]} == {("ok", None)}


@pytest.mark.parametrize(
    "broken",
    [
        Past([command("./sync.sh || true", "Traceback (most recent call last):\nKeyError: 'token'")]),
        Past([], "It failed.", before="## Script Error\nIt failed.\n\n```\nexit 1\n```\n\n"),
    ],
    ids=["a hidden status", "a pre-run script"],
)
def test_a_failure_is_traced_to_its_first_run_and_ends_with_the_first_good_one(home, planner, broken):
    job, good = Job("sync", 60, "Sync.", None), Past([command("./sync.sh")])
    write_history(home, [(job, START + timedelta(hours=n), broken if n >= 30 else good) for n in range(130)])
    (found,) = planner("report", "--json")["jobs"]
    assert (found["health"], found["fault"]["runs"], found["fault"]["since"]) == ("failing", 100, "2026-03-03")
    write_history(home, [(job, START + timedelta(hours=130), good)])
    assert planner("report", "--json")["jobs"][0]["health"] == "ok"


def test_a_name_stays_text_on_the_page(home, planner, tmp_path):
    job = Job("j", 60, "Look.", None, {"name": "<script>`</code><img src=x>\x1b[2J"})
    write_history(home, [(job, START + timedelta(hours=n), Past([command("<b>", "", 1)])) for n in range(5)])
    planner("report", "--html", tmp_path / "page.html")
    assert not re.search(
        "<script|<img|<b></|\x1b", (tmp_path / "page.html").read_text() + "\x1b" * ("\x1b" in planner("report"))
    )
