"""What a routine would do, run by run, through `replay --runs`, which decides as a live run does."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import groupby
from random import Random

import pytest

from benchmarks.jobs_world import (
    REAL_SHAPES,
    SILENT,
    START,
    SYSTEM,
    TRAPS,
    Job,
    Past,
    command,
    read,
    skill,
    write_history,
)


@pytest.fixture
def replayed(home, planner):
    def replay(behave, count, minutes=5, prompt="Look after it."):
        """`behave` is given each run's number and time."""
        job, times = Job("j", minutes, prompt, None), [START + timedelta(minutes=minutes * n) for n in range(count)]
        write_history(home, [(job, now, behave(number, now)) for number, now in enumerate(times)])
        return planner("replay", "--runs", "--json")["runs"]

    return replay


def check(output, answer=SILENT):
    return Past([command("cat state", output)], answer)


@pytest.mark.parametrize("job", [*REAL_SHAPES, *TRAPS], ids=lambda job: job.id)
def test_no_alert_of_a_generated_job_is_missed(job, home, planner):
    written = write_history(home, [(job, *run) for run in job.runs(30 if job.minutes > 60 else 400, seed=7)])
    runs = planner("replay", "--runs", "--json")["runs"]
    assert [run for run in runs if run["answer"] and written[run["session"]].alert not in run["answer"]] == []
    assert any(run["answer"] for run in runs) == (job.id not in ("health", "backup", "sensor"))
    assert runs[-1]["tools"] is not None


def test_steps_come_after_five_runs_and_answers_and_fewer_tools_after_ten(replayed):
    runs = replayed(lambda *_: Past([skill("care"), command("cat state")]), 12)
    seen = [(run["calls_saved"], run["answer"], run["tools"] is not None) for run in runs]
    assert seen == [(0, None, False)] * 5 + [(2, None, False)] * 5 + [(2, SILENT, True)] * 2


def test_the_model_takes_each_days_first_run_each_new_hour_and_one_run_in_twenty(replayed):
    runs = replayed(lambda *_: check("well"), 10 * 288)
    asked = [number for number, run in enumerate(runs) if run["answer"] is None]
    assert {*range(0, 7 * 288, 12), *range(0, 10 * 288, 288)} <= set(asked)
    streaks = [len(list(group)) for answered, group in groupby(bool(run["answer"]) for run in runs) if answered]
    assert (streaks[1], max(streaks)) == (2, 19)
    assert sum(number >= 8 * 288 for number in asked) < 0.06 * 2 * 288


@pytest.mark.parametrize(("prompt", "output"), [("Warn me before 2026-04-01.", "well"), ("Look.", "review at 23:50")])
def test_a_date_in_the_job_or_a_later_time_in_a_result_gives_the_model_each_hours_first_run(replayed, prompt, output):
    runs = replayed(lambda *_: check(output), 8 * 96, minutes=15, prompt=prompt)[7 * 96 :]
    assert not any(run["answer"] for run in runs[::4]) and sum(bool(run["answer"]) for run in runs) > 60


def test_a_time_that_grows_old_is_the_models_until_it_has_let_such_an_age_pass(replayed):
    def backup(_, now):
        day = (now - timedelta(hours=1)).date()
        return check(f"last backup at 00:{day.toordinal() % 30 + 10}")

    runs = replayed(backup, 3 * 144, minutes=10)
    # The first hour showed yesterday's backup, so the ages of the late evening are known already.
    first_day, third_day = runs[6:120], runs[2 * 144 + 6 :]
    assert not any(run["answer"] for run in first_day) and sum(bool(run["answer"]) for run in third_day) > 60
    assert first_day[-1]["reason"] == "the answer: a time in the result is older than any that the model has let pass"


def test_an_open_garage_is_an_alert_on_the_first_night_after_a_silent_day(replayed):
    runs = replayed(lambda _, now: check("open", "The garage is open!" if now.hour >= 20 else SILENT), 2 * 288)
    assert SILENT in [run["answer"] for run in runs[:240]]
    assert SILENT not in [run["answer"] for run in runs[240:]]


@pytest.mark.parametrize(("last", "answer"), [("4 of 4", SILENT), ("3 of 5", None), ("11 of 11", None)])
def test_moving_numbers_must_keep_their_range_and_their_relation(replayed, last, answer):
    outputs = [*(f"{n} of {n}" for n in (3, 5, 6, 7, 8, 9, 3, 5, 6, 7)), last]
    assert replayed(lambda number, _: check(outputs[number]), 11)[-1]["answer"] == answer


def test_a_number_with_few_values_is_part_of_the_news(replayed):
    runs = replayed(lambda number, _: check(f"errors: {1 if number == 30 else number % 2 * 2}"), 31, minutes=1)
    assert SILENT in [run["answer"] for run in runs[-3:-1]] and runs[-1]["answer"] is None


@pytest.mark.parametrize(
    "said",
    [
        lambda number, now: f"All is well as of {now:%H:%M}.",
        lambda number, now: f"All is well, in check {number}.",
        lambda number, now: (
            f"All is well, and it is the turn of {chr(65 + number % 26)}{'an' * (number // 26 + 1)} now."
        ),
    ],
    ids=["time", "number", "name"],
)
def test_words_with_something_stale_in_them_are_never_repeated(replayed, said):
    assert not any(run["answer"] for run in replayed(lambda number, now: check("well", said(number, now)), 60))


def test_words_may_hold_the_exit_code_and_a_step_a_chats_id_or_a_time_of_day(replayed):
    failing = Past(
        [command("./sync2.sh --chat 1602345678 --at 03:00", "refused", 128)], "It failed: sync2.sh gave 128."
    )
    assert replayed(lambda *_: failing, 12, minutes=1)[-1]["answer"] == failing.answer


def test_words_for_a_low_number_are_not_given_for_a_high_one(replayed):
    values = [40, 41, 42, 43, 44, 45, 90, 91, 92, 93, 46, 47] * 5
    runs = replayed(
        lambda n, _: check(f"disk {values[n]}", "Fine." if values[n] < 90 else "Nearly full!"), 60, minutes=1
    )
    given = {(values[n] < 90, run["answer"]) for n, run in enumerate(runs) if run["answer"]}
    assert given == {(True, "Fine."), (False, "Nearly full!")}


@pytest.mark.parametrize(
    "report",
    [
        lambda disk, memory: "Checked the disk." + " It is nearly full!" * (disk > 45),
        lambda disk, memory: f"Disk {disk}%, memory {memory}%.",
    ],
    ids=["a warning is added", "two numbers share their values"],
)
def test_words_are_repeated_only_where_the_model_would_say_just_them(replayed, report):
    random = Random(1)
    values = [(random.randint(40, 47), random.randint(40, 47)) for _ in range(240)]
    runs = replayed(lambda n, _: check("{} and {}".format(*values[n]), report(*values[n])), 240, minutes=1)
    given = [(run["answer"], report(*numbers)) for run, numbers in zip(runs, values, strict=True) if run["answer"]]
    assert given and [pair for pair in given if pair[0] != pair[1]] == []


@pytest.mark.parametrize(("last", "answer"), [("30 errors in 2600", SILENT), ("40 errors in 90", None)])
def test_moving_numbers_must_keep_their_proportion(replayed, last, answer):
    outputs = [*(f"{n} errors in {80 * n}" for n in (1, 2, 3, 5, 8, 13, 21, 34, 55, 89)), last]
    assert replayed(lambda number, _: check(outputs[number]), 11)[-1]["answer"] == answer


@pytest.mark.parametrize("minute", [0, 30])
def test_a_reminder_that_is_added_once_a_week_is_neither_lost_nor_repeated(replayed, minute):
    def behave(_, now):
        is_due = (now.weekday(), now.hour, now.minute) == (0, 2, minute)
        return check("well", "All of the services are running as they should." + " Bins go out." * is_due)

    runs = replayed(behave, 7 * 48 + 10, minutes=30, prompt="Look. On Monday nights, add the bins.")
    due = 7 * 48 + 4 + minute // 30
    assert runs[due]["answer"] is None and any(run["answer"] for run in runs[due + 1 :])
    assert not any("Bins" in (run["answer"] or "") for run in runs)


def test_last_weeks_words_are_not_given_once_the_model_adds_a_warning_to_them(replayed):
    calm = "I have looked at all of the services, and each is running as it should."
    runs = replayed(lambda n, _: check("well", calm + " The licence ends soon." * (n >= 8 * 48)), 10 * 48, minutes=30)
    assert calm in [run["answer"] for run in runs[7 * 48 : 8 * 48]]
    assert {run["answer"] for run in runs[8 * 48 :]} == {None, f"{calm} The licence ends soon."}


def test_any_field_of_a_tools_result_may_be_the_news(replayed):
    def behave(number, _):
        return Past([("mcp_status", {}, {"content": "checked", "down": ["db"] * (number == 11)})])

    assert [run["answer"] for run in replayed(behave, 12, minutes=1)[-2:]] == [SILENT, None]


def test_a_job_that_names_the_times_of_its_own_runs_gets_a_routine(replayed):
    last = replayed(lambda *_: check("well"), 22, minutes=720, prompt="Look at 00:00 and at 12:00.")[-1]
    assert last["calls_saved"] == 1 and last["tools"]


def test_a_few_strays_in_a_row_do_not_cost_the_job_its_step(replayed):
    runs = replayed(lambda n, _: Past([command("cat other" if 20 <= n < 23 else "cat state")]), 24, minutes=1)
    assert runs[-1]["answer"] == SILENT


def test_a_write_that_the_model_once_left_out_after_a_result_is_its_decision(replayed):
    runs = replayed(
        lambda n, _: Past([command("cat status", "OK"), *[command("./prune.sh")] * (n != 2)]), 30, minutes=1
    )
    assert {run["calls_saved"] for run in runs[8:]} == {1}


@pytest.mark.parametrize(
    "call",
    [
        command("rm -rf /srv/cache"),
        command("curl -H 'Authorization: Bearer 9f8a7b6c5d4e3f2a1b0c9d8e' localhost"),
        command("./serve.sh &"),
        command("./serve.sh", background=True),
        command("cat 2026-03-02.log"),
        ("write_file", {"path": "a", "content": "b"}, {}),
    ],
    ids=["dangerous", "secret", "ampersand", "background", "a date that has not varied", "an edit"],
)
def test_some_calls_are_never_steps(replayed, call):
    assert not any(run["calls_saved"] or run["answer"] for run in replayed(lambda *_: Past([call]), 20))


def test_an_argument_may_be_todays_date_or_a_safe_value_from_an_earlier_result(replayed, planner):
    def behave(number, now):
        name = "a;reboot" if number == 8 else f"report-{chr(97 + number)}.txt"
        return Past([command(f"tail -1 logs/{now:%Y-%m-%d}.log", f"wrote {name}"), read(f"/srv/out/{name}")], "Done.")

    assert [run["calls_saved"] for run in replayed(behave, 9, minutes=1_440)] == [0] * 5 + [2, 2, 2, 1]


def test_a_new_skill_model_or_context_file_voids_the_answer(home, planner):
    job, runs = Job("j", 1, "Look.", None), []
    systems = [SYSTEM, SYSTEM, f"{SYSTEM}\n# Project Context\nBe loud.\n", SYSTEM]
    for number, (text, system) in enumerate(zip(["old", "new", "new", "new"], systems, strict=True)):
        times = [START + timedelta(minutes=number * 11 + minute) for minute in range(11)]
        written = write_history(
            home, [(job, now, Past([skill("care", text), command("cat state")])) for now in times], system
        )
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        db.executemany("UPDATE sessions SET model = 'other' WHERE id = ?", [[id] for id in written])
    runs = planner("replay", "--runs", "--json")["runs"]
    assert [run["answer"] for run in runs] == ([None] * 10 + [SILENT]) * 4


def test_an_export_gives_the_same_though_it_lists_the_newest_first(replayed, home, planner, tmp_path):
    runs = replayed(lambda *_: check("well"), 14)
    with closing(sqlite3.connect(home / "state.db")) as db:
        db.row_factory = sqlite3.Row
        lines = [
            dict(row)
            | {"messages": list(map(dict, db.execute("SELECT * FROM messages WHERE session_id = ?", [row[0]])))}
            for row in db.execute("SELECT * FROM sessions ORDER BY started_at DESC").fetchall()
        ]
    (tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (home / "cron/jobs.json").unlink()
    assert planner("replay", tmp_path / "export.jsonl", "--runs", "--json")["runs"] == runs


@pytest.mark.parametrize(("days_ago", "slot"), [(0, "today"), (1, "yesterday")])
def test_a_step_follows_a_date_next_to_the_runs(replayed, planner, days_ago, slot):
    def behave(number, now):
        return Past([command(f"wc -l logs/{now - timedelta(days_ago):%Y-%m-%d}.txt", "3")], "Three lines.")

    assert [run["calls_saved"] for run in replayed(behave, 8, minutes=1_440)] == [0] * 5 + [1] * 3
    (step,) = planner("reflect", "--json")["jobs"][0]["steps"]
    assert step["arguments"] == {"command": f"wc -l logs/{{{slot}:%Y-%m-%d}}.txt"}


def test_a_fixed_date_that_was_once_tomorrow_is_no_slot(replayed):
    fixed = f"grep -c {START + timedelta(1):%Y-%m-%d} bookings.txt"
    assert not any(
        run["calls_saved"] for run in replayed(lambda *_: Past([command(fixed, "3")], SILENT), 60, minutes=60)
    )


@pytest.mark.parametrize("call", ["./archive.sh {:%Y-%m-%d}", "grep -c ERROR logs/{:%Y-%m-%d}.txt"])
def test_on_a_day_when_the_model_picks_another_date_no_answer_or_write_follows_yesterdays(replayed, call):
    def behave(number, now):
        is_after_a_holiday = number >= 9 * 24
        day = now - timedelta(2 if is_after_a_holiday else 1)
        return Past([command(call.format(day), "0")], "Look at this." if is_after_a_holiday else SILENT)

    runs = replayed(behave, 10 * 24, minutes=60)
    assert any(run["answer"] for run in runs[8 * 24 : 9 * 24])
    assert {(run["calls_saved"], run["answer"]) for run in runs[9 * 24 :]} == {(0, None)}
