"""From the bill to a remedy and back, in the real Hermes."""

import json
import re
from datetime import UTC, datetime

import pytest

from benchmarks.operator_history import write_operator
from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.installed.yaml_text import parse
from support.files import write
from support.jobs import Scheduler, offered, seen_in, shell
from support.releases import IS_LATER
from support.telegram import Telegram


@pytest.fixture
def planner_of(hermes, cli):
    def run(*arguments):
        done = cli(*arguments, env=hermes.environment(), cwd=hermes.workspace)
        assert done.returncode == 0, done
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def listed_jobs(hermes):
    return {job["name"]: job for job in json.loads((hermes.home / "cron/jobs.json").read_text())["jobs"]}


def test_setup_gives_routines_and_notices_the_saving_is_measured_and_undo_takes_all_back(hermes, model, planner_of):
    def agent(request):
        return Reply("[SILENT]") if "state: " in seen_in(request) else shell("./check.sh")

    with Scheduler(hermes, model) as cron:
        cron.scripts(check="echo state: well", backup="echo state: no disk; exit 3")
        job = cron.create("Widgets need a look.")
        cron.run(job, agent)
        cron.repeat_last(11)
        failing = cron.create("Backup now.")
        cron.run(failing, lambda request: Reply("Done.") if "state: " in seen_in(request) else shell("./backup.sh"))
        cron.repeat_last(2)
        del hermes.extra_environment["HERMES_PLANNER_WRITE"]
        before = (hermes.home / "config.yaml").read_bytes()
        said = planner_of("setup", "--yes", "--jobs", "--notify", "local")
        assert (
            said.index("Hermes used") < said.index("! Backup: `./backup.sh` keeps failing") < said.index("$ ./check.sh")
        )
        assert "HERMES_PLANNER_WRITE=1" in (hermes.home / ".env").read_text()
        assert "setup" not in planner_of("report")
        assert cron.run(job, agent) == []

        def notices():
            cron.run(listed_jobs(hermes)["planner-notices"]["id"], None)
            return cron.answer

        assert "The job Backup is failing: `./backup.sh` keeps failing: state: no disk" in (first := notices())
        assert f"To do that: /planner accept pause-{failing}" in first and "Backup" not in notices()

    planner_of("reflect", "--accept", f"pause-{failing}")
    assert not listed_jobs(hermes)["Backup"]["enabled"] and "! Backup" not in planner_of("report")
    planner_of("run", "--every", "1d", "Tidy up.")
    planner_of("run", "--on", "*.pdf", "File it.")
    assert planner_of("setup", "--undo", "--json")["left"] == []
    assert {name: job["enabled"] for name, job in listed_jobs(hermes).items()} == {"Widgets": True, "Backup": True}
    assert not list((hermes.home / "scripts").iterdir()) and (hermes.home / "config.yaml").read_bytes() == before
    assert planner_of("reflect", "--json")["accepted_jobs"] == [] and "File it." not in planner_of("watch", "--list")
    (outcome,) = planner_of("report", "--json")["outcomes"]
    assert (outcome["measured"]["times"], outcome["measured"]["calls_saved"]) == (1, 2)


@pytest.mark.later
def test_hermess_own_settings_are_offered_where_it_has_them_and_shrink_its_requests(hermes, model, planner_of):
    skill = "---\nname: {0}\ndescription: About {0}\n---\nText.\n"
    write(hermes.home, {f"skills/skill-{n}/SKILL.md": skill.format(f"skill-{n}") for n in (7, 8)})
    hermes.run("-z", "Hello")
    write_operator(hermes.home, datetime.now(UTC))
    ids = {remedy["id"] for remedy in planner_of("report", "--json")["remedies"] if remedy["kind"] == "setting"}
    assert ids == {"setting-skills-telegram", "setting-toolsets-telegram", *["setting-prune"] * IS_LATER}
    planner_of("reflect", "--accept", *ids, "setting-skills-telegram")
    (done,) = planner_of("reflect", "--remove", "setting-toolsets-telegram", "--json")["notes"]
    assert done.startswith("Done: ") and "platform_toolsets" in done
    planner_of("reflect", "--accept", "setting-toolsets-telegram")
    assert not [remedy for remedy in planner_of("report", "--json")["remedies"] if remedy["kind"] == "setting"]

    (hermes.home / "cron/jobs.json").unlink()
    hermes.configure(**parse((hermes.home / "config.yaml").read_text()))
    with Telegram(hermes, ()) as telegram:
        telegram.ask("Hello")
    plain, lean = model.requests[0], model.requests[-1]
    assert {"delegate_task", "execute_code"} <= set(offered(plain)) - set(offered(lean)) and "terminal" in offered(lean)
    assert [re.findall(r"About (skill-\d)", str(sent["messages"][0])) for sent in (plain, lean)] == [
        ["skill-7", "skill-8"],
        ["skill-7"],
    ]
    measured = [outcome["measured"] for outcome in planner_of("report", "--json")["outcomes"]]
    assert [each["times"] for each in measured] == [1] * len(ids)
