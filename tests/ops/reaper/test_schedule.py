"""Scheduling, by cron and by Hermes."""

import json
import os
import subprocess

import pytest

from hermes_planner.ops.reaper import health
from support.files import write
from support.processes import Crowd, alive

THEIRS = b"MAILTO=me\r\n# caf\xe9\n\n0 3 * * * backup %% hermes-planner reap\n"


def test_installing_and_removing_are_idempotent_and_keep_other_entries(cli, table, home):
    table.write_bytes(THEIRS)
    cli("reap", "--install-cron", check=True)
    once = table.read_bytes()
    cli("reap", "--install-cron", check=True)
    assert table.read_bytes() == once
    cli("reap", "--install-cron", "--idle", "2h", "--max-memory", "1.5G", check=True)
    (line,) = table.read_bytes().removeprefix(THEIRS).splitlines()
    assert b" reap --apply --idle 2h --max-memory 1.5G --min-idle 10m #" in line
    assert health.report(home).summary == "every 10m by cron; never run"
    assert [json.loads(cli("reap", "--remove-cron", "--json").stdout)["removed"] for _ in "ab"] == [True, False]
    assert table.read_bytes() == THEIRS
    assert health.report(home).summary == "not scheduled; never run"


def test_a_line_that_someone_has_annotated_is_still_ours(cli, table):
    cli("reap", "--install-cron", check=True)
    table.write_bytes(THEIRS + table.read_bytes().replace(b"\n", b" (frees memory)\r\n"))
    cli("reap", "--remove-cron", check=True)
    assert table.read_bytes() == THEIRS


def test_each_home_has_a_line_of_its_own(cli, table, tmp_path):
    other = os.environ | {"HERMES_HOME": str(tmp_path)}
    cli("reap", "--install-cron", check=True)
    ours = table.read_bytes()
    cli("reap", "--install-cron", env=other, check=True)
    assert len(table.read_bytes().splitlines()) == 2
    cli("reap", "--remove-cron", env=other, check=True)
    assert table.read_bytes() == ours


def test_a_crontab_that_cannot_be_read_is_not_overwritten(cli, table, home, snapshot):
    table.write_bytes(THEIRS)
    table.with_suffix(".broken").touch()
    result = cli("reap", "--install-cron")
    assert (result.returncode, table.read_bytes()) == (2, THEIRS) and result.stderr == snapshot
    assert health.report(home).facts["schedule"] is None


@pytest.mark.parametrize("name", ["it's a $HOME `id` #1; 홈", '100% \\\\ \\% "two\nlines" \udcff7'])
def test_the_line_works_in_a_bare_environment_whatever_the_path_holds(cli, table, tmp_path, name):
    home = tmp_path / name
    home.mkdir()
    cli("reap", "--install-cron", env=os.environ | {"HERMES_HOME": str(home)}, check=True)
    (line,) = table.read_bytes().splitlines()
    # Cron would rewrite these before the shell sees them.
    assert b"%" not in line
    assert b"\\\\" not in line
    with Crowd(tmp_path, home) as crowd:
        orphan = crowd.orphaned_server()
        subprocess.run(["/bin/sh", "-c", line.split(b" ", 5)[5]], env={}, cwd="/", check=True, capture_output=True)
        assert not alive(orphan)


def test_without_cron_a_script_only_hermes_job_does_the_work(cli, hermes, model, tmp_path):
    environment = hermes.environment() | {"PATH": str(tmp_path)}

    stored = write(hermes.home, {"cron/jobs.json": "{}"}) / "cron/jobs.json"

    def jobs():
        return json.loads(stored.read_text())["jobs"]

    cli("reap", "--install-cron", env=environment, check=True)
    stored.write_text(json.dumps({"jobs": [job | {"enabled": False, "state": "paused"} for job in jobs()]}))
    cli("reap", "--install-cron", "--idle", "3h", env=environment, check=True)
    (job,) = jobs()
    assert job["enabled"]
    with Crowd(tmp_path, hermes.home) as crowd:
        orphan = crowd.orphaned_server()
        hermes.run("cron", "run", job["id"])
        assert not alive(orphan)
    assert [receipt["asked"] for receipt in hermes.receipts()] == ["reap --apply --idle 3h"]
    assert model.received == []
    cli("reap", "--remove-cron", env=environment, check=True)
    assert (jobs(), list((hermes.home / "scripts").iterdir())) == ([], [])
