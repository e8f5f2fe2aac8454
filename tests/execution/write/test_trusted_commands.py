"""What Always covers and when it ends, and how a job's held calls are kept."""

import time

import pytest

from hermes_planner.execution.approvals.pipeline import Choice, decide_at_a_prompt
from hermes_planner.execution.hermes.gate.prompt_text import for_action
from hermes_planner.execution.write import health, job_calls, trusted_commands
from hermes_planner.execution.write.records import Job, Order, OrderEvent
from support.files import write
from support.gate import shell, writes

BACKUP = Job(id="1", name="backup", target="telegram:1")


def always(conversation, command):
    assert conversation.call(*shell(command), choice="always").startswith("RAN")
    assert conversation.run(command).startswith("RAN")


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("sh job", "job"),
        ("cd tools && bash -e job 2>&1 | tail -1", "tools/job"),
        ("timeout 5 sh tools/job", "tools/job"),
        ("bash -c 'cd tools; sh job'", "tools/job"),
        (". ./job", "job"),
        ("sh < job", "job"),
        ("X=1 python3 -m tools.job", "tools/job.py"),
        ("make -C tools all", "tools/Makefile"),
        ("npm run job --offline", "package.json"),
        ("sh tools/j*", "tools/job"),
    ],
)
def test_a_changed_script_ends_it_for_good(conversation, command, script):
    write(conversation.folder, {script: "# one\n"})
    assert conversation.run(command).startswith("WAITING")
    trusted_commands.trust(conversation.queue, conversation.queue.waiting(), "a tester", None)
    assert conversation.gated(*shell(command))._draft().trusted_by
    write(conversation.folder, {script: "# two\n"})
    assert conversation.run(command).startswith("WAITING")
    write(conversation.folder, {script: "# one\n"})
    assert conversation.run(command).startswith("WAITING")


def test_it_covers_one_wording_in_one_folder_whatever_its_data(conversation):
    always(conversation, "echo more >> notes.log")
    assert conversation.run("echo more >> notes.log").startswith("RAN")
    assert conversation.run("echo more >> notes.log; touch x").startswith("WAITING")
    assert conversation.call(*shell("echo more >> notes.log", workdir="..")).startswith("WAITING")
    assert conversation.call(*shell("echo more >> notes.log", background=True)).startswith("WAITING")


@pytest.mark.parametrize("command", ["sh $JOB", "$JOB now", "cd $WHERE && sh job", "sh -c 'sh $JOB'", "nice $JOB"])
def test_it_is_not_offered_where_the_script_is_unknown(conversation, planner, command, whole):
    conversation.run(command)
    (action,) = conversation.queue.waiting()
    assert not for_action(conversation.queue, action).offers_always
    whole(planner("queue", "approve", action.id, "--always", status=1))


def test_a_pause_or_a_broken_config_suspends_it_and_it_expires_with_one_receipt(conversation, planner, monkeypatch):
    always(conversation, "touch x")
    planner("pause")
    assert conversation.run("touch x").startswith("WAITING")
    planner("resume")
    config = write(conversation.queue.folder, {"config.toml": "[writes"}) / "config.toml"
    assert conversation.run("touch x").startswith("WAITING")
    config.unlink()
    assert conversation.run("touch x").startswith("RAN")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7 * 86_400)
    assert conversation.run("touch x").startswith("WAITING")
    planner("queue")
    (receipt,) = [each for each in planner("receipts", "--json") if each["capability"] == "trusted_command"]
    assert (receipt["actor"], receipt["result"]) == ("a tester", "its approval expired")


def test_given_to_a_job_it_holds_for_that_job_alone(conversation):
    conversation.job = BACKUP
    always(conversation, "touch x")
    for conversation.job in (None, BACKUP.model_copy(update={"id": "2"})):
        assert conversation.run("touch x").startswith("WAITING")


def test_given_in_a_conversation_it_holds_for_no_job_and_outlasts_a_jobs_own(conversation):
    always(conversation, "touch x")
    conversation.job = BACKUP
    assert conversation.run("touch x").startswith("WAITING")
    always(conversation, "touch x")
    conversation.job = None
    assert conversation.run("touch x").startswith("RAN")


def in_a_triggered_order(conversation, echoes):
    event, limits = OrderEvent(trigger="t", on="*", echoes=echoes), {"time_limit_s": 60, "max_calls": 5}
    order = Order(id="1" * 16, request="Go", cwd=str(conversation.folder), dry_run=False, event=event, **limits)
    conversation.queue.orders.add(order)
    conversation.order = order.id


@pytest.mark.parametrize(("echoes", "outcome"), [(1, "RAN"), (2, "WAITING")])
def test_it_does_not_keep_orders_going_that_may_only_be_starting_each_other(conversation, echoes, outcome):
    always(conversation, "touch x")
    in_a_triggered_order(conversation, echoes)
    assert conversation.run("touch x").startswith(outcome)


@pytest.mark.parametrize(("echoes", "is_held"), [(1, False), (2, True)])
def test_nor_does_a_routines_step_that_is_a_script(conversation, echoes, is_held):
    in_a_triggered_order(conversation, echoes)
    step = conversation.gated("execute_code", {"code": "open('x', 'a').write('x')"})
    step.routine_run = "2" * 16
    assert bool(step.screen()) is is_held


def test_a_prompt_says_whom_it_is_for_and_which_files_are_watched(conversation):
    write(conversation.folder, {"job": ". ./library\n", "library": "true\n"})
    conversation.run("sh job")
    assert for_action(conversation.queue, *conversation.queue.waiting()).choices.endswith(
        f"It holds for every conversation and order. A change to {conversation.folder}/job ends it, "
        "but a change to any other file that it runs does not."
    )


def test_a_prompt_approves_nothing_of_a_tool_that_was_demoted_meanwhile(conversation, planner, whole):
    conversation.run("touch x")
    planner("demote", "terminal")
    (action,) = conversation.queue.waiting()
    whole(decide_at_a_prompt(conversation.queue, action, Choice("always", "a tester")))
    assert conversation.queue.waiting() == [action]
    assert trusted_commands.in_force(conversation.queue) == []


def test_a_silent_job_that_rewords_its_call_speaks_once_and_does_not_fill_the_queue(conversation):
    conversation.job, said = BACKUP, []
    for conversation.turn in map(str, range(25)):
        conversation.run(f"touch {conversation.turn}")
        said.append(job_calls.announce(conversation.queue, BACKUP, conversation.turn, is_silent=True))
    assert [turn for turn, notice in enumerate(said) if notice] == [0, 21]
    assert len(conversation.queue.waiting()) == job_calls.MAX_KEPT + 1


def test_a_job_stays_marked_after_its_call_has_expired(conversation, monkeypatch):
    conversation.job = BACKUP
    write(conversation.home, {"cron/jobs.json": '{"jobs": [{"id": "1"}]}'})
    conversation.run("touch x")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 2 * 86_400)
    assert health.report(conversation.home).problems == [
        "job backup is stalled: its request to run touch x expired; its next run asks again"
    ]


def test_a_prompt_says_nothing_of_a_workspace_where_none_is_possible(conversation):
    conversation.folder = conversation.home
    conversation.call(*writes("x.txt"))
    assert for_action(conversation.queue, *conversation.queue.waiting()).choices == "Once runs this call."
