"""Evidence stays with the kind of traffic that it came from."""

import json
import time

import pytest

from hermes_planner.execution.authority import samples, track_record
from hermes_planner.execution.authority.state import current
from hermes_planner.execution.turn import pipeline, turn_receipt
from support.surfaces import ANSWER

READ = ("SHADOW", "READ")


def test_a_job_that_never_reads_its_file_costs_chat_nothing(agent, folder, planner):
    agent.turns(25, reads=(), platform="cron")
    assert agent.is_briefed() and not current(folder).demotion_notices()
    rows = {row["capability"]: row["precision"]["total"] for row in planner("report", "--json")["capabilities"]}
    assert (rows["read_file"], rows["read_file@cron"]) == (0, 25)


def test_status_tells_of_a_demotion_until_a_person_acts(agent, planner, small_suite, whole):
    agent.turns(20, reads=())
    whole(*(line for line in planner("status").splitlines() if line.startswith("! read_file")))
    planner("promote", "read_file", "--force", "--reason", "a trial")
    assert "demoted itself" not in planner("status")


def test_where_jobs_are_briefed_they_demote_a_read_for_themselves(agent, planner, small_suite):
    agent.configure('platforms = ["cli", "cron"]')
    agent.turns(20, reads=(), platform="cron")
    assert agent.turns(flags=READ, platform="cron") == [""] and agent.is_briefed()
    planner("promote", "read_file@cron", "--force", "--reason", "a trial")
    assert ANSWER in agent.turns(flags=READ, platform="cron")[0]


@pytest.mark.parametrize(("platform", "stands"), [("cron", False), ("cli", True)])
def test_an_earlier_releases_demotion_stands_only_if_chat_caused_it(agent, folder, monkeypatch, platform, stands, cli):
    with monkeypatch.context() as released:  # It kept one record for all traffic.
        released.setattr(turn_receipt, "traffic_of", lambda platform: "chat")
        released.setattr(pipeline, "traffic_of", lambda platform: "chat")
        released.setattr(track_record, "demotion_samples", lambda *of: samples.demotion_samples(*of, mixed=True))
        released.setattr(track_record, "_receipt_id", lambda *of: "0123456789abcdef")
        agent.turns(20, reads=(), platform=platform)
    assert 'read_file = "rehearse"' in (folder / "demotions.toml").read_text()
    assert (agent.is_briefed(), len(current(folder).demotion_notices())) == (not stands, int(stands))
    time.sleep(1)
    assert json.loads(cli("receipts", "prune", "--older-than", "1s", "--json").stdout)["removed"] >= 20
    assert ("read_file demoted itself" in cli("status").stdout) == stands
    agent.turns(20, reads=())
    assert not agent.is_briefed()
