"""Routines as `reflect`, `plan --job` and `status` show them."""

import json
import re
from dataclasses import replace

import pytest

from benchmarks.jobs_world import REAL_SHAPES, TRAPS, write_history
from hermes_planner.execution.routines.store import RoutineStore

SYNC, MONITOR, BOARD, HEALTH, BACKUP, SENSOR = REAL_SHAPES


@pytest.fixture
def flags(monkeypatch):
    for flag in ("SHADOW", "READ", "WRITE"):
        monkeypatch.setenv(f"HERMES_PLANNER_{flag}", "1")


def past(home, *counted):
    write_history(home, [(job, *run) for job, count in counted for run in job.runs(count, seed=2)])


def without_ids(text):
    return re.sub(r"\b(routine|silence)-\w{8}", r"\1-ID", text)


def test_a_proposal_shows_all_that_it_grants_and_every_other_job_says_why_not(home, shown, flags, snapshot):
    paused = replace(HEALTH, fields={"enabled": False})
    past(home, (SYNC, 200), (BOARD, 200), (paused, 20), (BACKUP, 3), (SENSOR, 7))
    listed = json.loads((home / "cron/jobs.json").read_text())
    (home / "cron/jobs.json").write_text(json.dumps({"jobs": [{"prompt": "It has no id."}, *listed["jobs"]]}))
    assert without_ids(shown("reflect")) == snapshot(name="reflect")
    assert without_ids(shown("reflect", "--accept", "all")) == snapshot(name="accept")
    assert without_ids(shown("plan", "--job", "sync")) == snapshot(name="plan")


def test_a_proposal_quotes_the_output_of_a_jobs_own_script_without_the_frame(home, shown, snapshot):
    past(home, (TRAPS[-1], 40))
    assert without_ids(shown("reflect")) == snapshot


def test_a_daily_job_is_promised_no_answer_or_silence_since_none_would_be_given(home, planner):
    past(home, (replace(BOARD, minutes=1_440), 40))
    assert [(proposal["kind"], proposal["answers"]) for proposal in planner("reflect", "--json")["jobs"]] == [
        ("routine", [])
    ]


def test_many_jobs_fit_on_a_screen(home, planner):
    past(home, *((replace(BOARD, id=f"job{number}"), 12 if number % 2 else 2) for number in range(60)))
    assert len(planner("reflect").splitlines()) <= 24
    assert len(planner("reflect", "--json")["other_jobs"]) == 30
    assert planner("reflect", "--details").count("Messages a week") == 30


def test_a_routine_needs_the_flag_and_a_silence_its_id_and_its_routine(home, planner, monkeypatch, store, snapshot):
    past(home, (MONITOR, 300))
    routine, silence = planner("reflect", "--json")["jobs"]
    assert silence["dropped"] == ["The monitor is broken"]
    assert planner("reflect", "--accept", routine["id"], status=1) == snapshot
    for flag in ("SHADOW", "READ", "WRITE"):
        monkeypatch.setenv(f"HERMES_PLANNER_{flag}", "1")
    assert planner("reflect", "--accept", silence["id"], status=1).replace(silence["id"], "ID") == snapshot
    assert planner("reflect", "--accept", "all", "--json")["accepted"] == [routine["id"]]
    planner("reflect", "--remove", routine["id"])
    planner("reflect", "--accept", silence["id"], routine["id"])
    assert [chosen.id for chosen in RoutineStore(home).routines()["monitor"].silences] == [silence["id"]]
    assert planner("reflect", "--json")["jobs"] == []
    planner("reflect", "--remove", silence["id"])
    assert [job["id"] for job in planner("reflect", "--json")["jobs"]] == [silence["id"]]
    decisions = [receipt.decision for receipt in store.newest_first("routine_change")]
    assert decisions == ["remove", "accept", "accept", "remove", "accept"]
