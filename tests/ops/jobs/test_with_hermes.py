"""A real cron job in the real Hermes, from its first runs to the end of its changes."""

import json
import sqlite3
from contextlib import closing

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.jobs.records import LastOpening
from hermes_planner.execution.jobs.store import JobStore
from support.files import write
from support.jobs import ALERT, PROMPT, careful_agent, set_up_files, stored_job

FLAGS = ("SHADOW", "READ", "WRITE")


class Scheduled:
    def __init__(self, hermes, model, cli):
        self.hermes, self.model, self.cli, self.home = hermes, model, cli, hermes.home
        set_up_files(hermes.home, hermes.workspace)

    def planner(self, *arguments, flags=FLAGS):
        return self.cli(*arguments, env=self.hermes.environment(*flags))

    def proposals(self):
        return {job["kind"]: job["id"] for job in json.loads(self.planner("reflect", "--json").stdout)["jobs"]}

    def run(self, script=careful_agent, flags=FLAGS):
        """How many model calls it took. `answer` is what Hermes would deliver."""
        self.model.script, before = script, len(self.model.received)
        self.hermes.run("cron", "run", stored_job(self.home)["id"], flags=flags)
        self.answer = max((self.home / "cron/output").glob("*/*.md")).read_text().rpartition("## Response")[2].strip()
        return len(self.model.received) - before

    def repeat_history(self, times, rename=lambda id, n: f"{id[:-15]}20260101_{n:06}"):
        """Copies the one run that Hermes has stored, which is much quicker than making more."""
        with closing(sqlite3.connect(self.home / "state.db")) as db, db:
            db.row_factory = sqlite3.Row
            (session,), messages = (list(map(dict, db.execute(f"SELECT * FROM {t}"))) for t in ("sessions", "messages"))
            for id in (rename(session["id"], n) for n in range(times)):
                rows = [("sessions", session | {"id": id, "title": None})]
                for table, row in rows + [("messages", row | {"id": None, "session_id": id}) for row in messages]:
                    db.execute(
                        f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join('?' * len(row))})", [*row.values()]
                    )

    @property
    def checks(self):
        return len((self.hermes.workspace / "runs.log").read_text().split())


@pytest.fixture
def job(hermes, model, cli):
    return Scheduled(hermes, model, cli)


def repeats_the_check(request):
    if request["messages"][-1]["role"] != "tool":
        return Reply(calls=(("terminal", {"command": "./check.sh"}),))
    return careful_agent(request)


def test_a_job_goes_from_three_calls_to_one_to_none_and_still_alerts(job):
    job.hermes.run("cron", "create", "every 30m", PROMPT, "--deliver", "local")
    original = stored_job(job.home)
    assert job.run(flags=()) == 3
    job.repeat_history(9)
    ids = job.proposals()
    refused = job.planner("reflect", "--accept", ids["skill"], flags=("SHADOW", "READ"))
    assert refused.returncode == 1 and "HERMES_PLANNER_WRITE=1" in refused.stderr
    assert job.planner("reflect", "--accept", ids["quiet"]).returncode == 1
    for kind in ("skill", "opening"):
        assert job.planner("reflect", "--accept", ids[kind]).returncode == 0
    assert (job.run(), job.checks) == (1, 2)

    assert job.proposals() == {"quiet": ids["quiet"]}
    job.planner("reflect", "--accept", ids["quiet"])
    assert (job.run(), job.checks) == (0, 3)
    write(job.hermes.workspace, {"state": "on fire"})
    assert (job.run(repeats_the_check), job.checks, job.answer) == (2, 4, ALERT)
    assert "on fire" in job.model.requests[-1]["messages"][-1]["content"]
    (cost,) = json.loads(job.planner("report", "--json").stdout)["jobs"]
    assert (cost["calls_per_run_before"], cost["calls_per_run_after"], cost["skipped_runs"]) == (3, 1, 1)

    write(job.hermes.workspace, {"state": "well"})
    JobStore(job.home).save_opening(original["id"], LastOpening(skipped=19))
    assert job.run(lambda request: Reply("Something feels off.")) == 1
    assert job.answer.startswith("Something feels off.") and "no longer skipped" in job.answer
    assert ids["quiet"] in job.planner("status").stdout and job.proposals() == {}

    job.planner("reflect", "--remove", ids["skill"])
    job.hermes.run("cron", "edit", original["id"], "--prompt", f"{PROMPT} Be brief.")
    assert job.run() == 3 and "lapsed" in job.answer
    kept = ("skills", "skill", "script", "schedule", "deliver", "workdir")
    assert [stored_job(job.home)[key] for key in kept] == [original[key] for key in kept]
    assert not list((job.home / "scripts").iterdir())
    decisions = [receipt["decision"] for receipt in job.hermes.receipts() if receipt["capability"] == "job_change"]
    assert decisions == ["lapsed", "remove", "ended", "accept", "accept", "accept"]


def test_a_scheduled_order_gets_its_skill_and_its_reads_and_is_skipped_too(job):
    def agent(request):
        seen = json.dumps(request["messages"][1:])
        if "Widgets are checked" not in seen:
            return Reply(calls=(("skill_view", {"name": "widget-care"}),))
        if "|" not in seen:
            return Reply(calls=(("read_file", {"path": "state"}),))
        return Reply("[SILENT]" if "1|well" in seen else ALERT)

    job.planner("run", "--every", "1h", "--cwd", job.hermes.workspace, "Be the keeper of widgets.")
    script = job.home / "scripts" / stored_job(job.home)["script"]
    original = script.read_bytes()
    assert job.run(agent) == 3
    job.repeat_history(9, lambda id, n: f"{id}{n}")
    with closing(sqlite3.connect(job.hermes.data / "queue.db")) as db, db:
        ((id, body),) = db.execute("SELECT id, body FROM orders")
        for n in range(9):
            copy = json.loads(body) | {"id": f"{id}{n}", "session": f"{json.loads(body)['session']}{n}"}
            db.execute("INSERT INTO orders VALUES (?, NULL, 'completed', 1, ?)", (copy["id"], json.dumps(copy)))
    ids = job.proposals()
    for kind in ("skill", "opening", "quiet"):
        assert job.planner("reflect", "--accept", ids[kind]).returncode == 0
    assert job.run(agent) == 0
    write(job.hermes.workspace, {"state": "on fire"})
    assert job.run(agent) == 1 and ALERT in job.answer
    for kind in ("skill", "opening"):
        job.planner("reflect", "--remove", ids[kind])
    assert script.read_bytes() == original
