"""A job that the release at 281b74a changed: it attached a skill, and put a script of its own before the job's."""

import json
import sys
from pathlib import Path

import pytest

from hermes_planner.evals.rig.model import Reply
from support.files import write
from support.jobs import Scheduler, seen_in, shell

STORED = Path(__file__).parent / "job_changes_281b74a"
JOB = "51574ceef0e2"


@pytest.fixture
def changed(hermes):
    here = {
        "/srv/widgets": hermes.workspace,
        "/srv/hermes": hermes.home,
        "/opt/venv/bin/python": sys.executable,
        "/opt/planner": Path(__file__).parents[2],
    }
    for path in filter(Path.is_file, STORED.rglob("*")):
        text = path.read_text()
        for there, place in here.items():
            text = text.replace(there, str(place))
        write(hermes.home, {str(path.relative_to(STORED)).removesuffix(".txt"): text})
    write(hermes.home, {"skills/widget-care/SKILL.md": "---\nname: widget-care\ndescription: Widgets\n---\nCheck.\n"})
    return hermes


def assert_restored(cron):
    (job,) = json.loads((cron.home / "cron/jobs.json").read_text())["jobs"]
    assert (job["script"], job["skills"]) == ("own.sh", [])
    assert [path.name for path in (cron.home / "scripts").iterdir()] == ["own.sh"]
    assert not (cron.hermes.data / "jobs").exists()
    (routine,) = cron.planner("reflect", "--json")["accepted_jobs"]
    steps = [(task["capability"], task["arguments"]) for task in routine["plan"]["tasks"]]
    assert steps == [("skill_view", {"name": "widget-care"}), ("terminal", {"command": "./check.sh"})]


def test_its_next_run_restores_it_and_is_neither_doubled_nor_lost(changed, model):
    with Scheduler(changed, model) as cron:
        cron.scripts(check="echo checked: on fire")
        requests = cron.run(
            JOB, lambda request: Reply("Fire!") if "checked:" in seen_in(request) else shell("./check.sh")
        )
        assert (cron.answer, cron.runs_of("check"), seen_in(requests[0]).count("own script")) == ("Fire!", 1, 1)
        assert_restored(cron)


def test_status_restores_it_and_says_that_it_now_needs_the_flag(changed, model, snapshot):
    cron = Scheduler(changed, model, write_flag="")
    assert cron.planner("status", "--json")["parts"]["jobs"] == snapshot
    assert_restored(cron)
