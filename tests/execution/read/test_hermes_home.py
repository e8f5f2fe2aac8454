"""Hermes's logs, jobs and scripts, each through its own reader."""

import json
import os
from types import SimpleNamespace

import pytest

from hermes_planner import Host
from hermes_planner.execution.read.catalog import BUILT_IN_READERS
from hermes_planner.execution.read.hermes_home import _without_conversations
from hermes_planner.policy.authority.scope import Scope
from support.files import write
from support.plans import fates, run, task
from support.server import JOB, asked

SAID = [
    "INFO gateway.run: inbound message: platform=telegram user=Noor chat=9 msg='PRIVATE' reply_to_id=None",
    "INFO [s1] agent.turn_context: conversation turn: session=s1 history=0 msg='PRIVATE'",
    "INFO gateway.run: Voice input from user 9: PRIVATE words",
    "INFO gateway.run: Heard 'PRIVATE words' just now",
    "INFO tools.web_tools: Searching for PRIVATE",
    "INFO cron.scheduler: Prompt: PRIVATE",
    "DEBUG gateway.run: PRIVATE",
    "WARNING [s1] agent.tool_executor: Tool terminal returned error (0.1s): PRIVATE",
    "WARNING tools.approval: Hardline block: disk (command: PRIVATE)",
    "WARNING gateway.delivery: Dropped silence-narration outbound to telegram (chat=9): 'PRIVATE'",
    "ERROR gateway.run: Bad update {'text': 'PRIVATE'}",
    "ERROR gateway.run: Send failed\nPRIVATE second line",
    'ERROR gateway.run: Agent error\nTraceback (most recent call last):\n  File "a.py"\nValueError: no\nPRIVATE',
]


@pytest.mark.parametrize("record", SAID)
def test_what_someone_said_is_no_part_of_a_log(record):
    assert "PRIVATE" not in "".join(_without_conversations(f"2026-03-02 07:00:00,000 {record}".split("\n")))


@pytest.mark.parametrize(
    "record",
    [
        "INFO gateway.run: ✓ telegram connected",
        "INFO gateway.run: response ready: platform=telegram chat=9 time=1.0s",
        "INFO cron.scheduler: Running job 'morning digest' (ID: k1)",
        "WARNING [s1] agent.conversation_loop: API call failed: 429 {'error': {'message': 'Rate limit reached'}}",
        'ERROR gateway.run: Agent error\nTraceback (most recent call last):\n  File "a.py", line 3\nTimedOut: late',
    ],
)
def test_what_happened_to_hermes_is_kept(record):
    lines = f"2026-03-02 07:00:00,000 {record}".split("\n")
    assert _without_conversations(lines) == lines


def test_nothing_leads_from_a_readers_folder_to_the_rest_of_the_home(home, workspace):
    write(home, {"config.yaml": "ERROR PRIVATE", "scripts/.env": "PRIVATE", "logs/x": "", "cron/output/k1/x": ""})
    for link in ("logs/gateway.log", "scripts/linked.sh", "cron/jobs.json", "cron/output/k1/2026-03-02_03-00-00.md"):
        (home / link).symlink_to(home / "config.yaml")
    scripts = ("linked.sh", "../config.yaml", str(home / "config.yaml"), ".env")
    tasks = [task(f"s{number}", "hermes_script", name=name) for number, name in enumerate(scripts)]
    tasks += [task("l", "hermes_log", name="gateway"), task("j", "list_jobs"), task("o", "job_output", job_id="k1")]
    plan = run(workspace, *tasks, task("r", "read_log", path=str(home / "logs/x")))
    assert plan["briefing"] == ""
    assert [state for state, _ in fates(plan)] == [*["skipped"] * 7, "refused"]


def test_each_reader_is_granted_only_its_own_folder(home):
    write(home, dict.fromkeys(("logs/a", "cron/a", "scripts/a"), ""))
    situation = SimpleNamespace(home=home, scope=Scope(hermes_homes=(str(home),)), local_time=str, host=Host())
    names = ("hermes_log", "list_jobs", "job_output", "hermes_script")
    granted = [path for name in names for path in BUILT_IN_READERS[name].supply(situation, 1, {}).sources]
    assert [os.path.relpath(path, home) for path in granted] == ["logs", "cron", "cron", "scripts"]


def test_jobs_come_with_their_last_results_as_far_as_the_session_could_see_them(home, workspace):
    other = {"id": "k2", "name": "sync", "prompt": "Sign in, the password is PRIVATE"}
    failed = "# Cron Job: backup (FAILED)\n\n## Prompt\n\nPRIVATE\n\n## Error\n\nno tape in drive\n"
    write(home / "cron", {"jobs.json": "\ufeff" + json.dumps({"jobs": [JOB, other]})})
    write(home / "cron/output/k1", {"2026-03-01_03-00-00.md": "older", "2026-03-02_03-00-00.md": failed})
    request = "did the backup job run last night?"
    briefing = asked(workspace, request)["briefing"]
    assert all(text in briefing for text in ('"last_status": "error"', "tape ran out", "no tape in drive", '"sync"'))
    assert "PRIVATE" not in briefing and "older" not in briefing
    renamed = asked(workspace, request, tools=frozenset({"cronjob_manage"}))["briefing"]
    assert '"last_status": "error"' in renamed and "tape" not in renamed


@pytest.mark.parametrize("stored", ["", "{", "[1]", '{"jobs": []}', '{"jobs": 3}'])
def test_a_damaged_or_empty_list_of_jobs_is_left_to_the_agent(home, workspace, stored):
    write(home, {"cron/jobs.json": stored})
    assert fates(asked(workspace, "what cron jobs do I have?"))[0][0] == "skipped"
