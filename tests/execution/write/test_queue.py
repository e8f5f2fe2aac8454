import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import psutil
import pytest

from hermes_planner.execution.write import health
from support.extensions import install_hermes_plugin
from support.files import write
from support.gate import decided, shell, writes
from support.terminal import Terminal
from support.waiting import until

# The real command, killed as it is about to make its nth commit.
DIES_AT_A_COMMIT = """
import os, sqlite3, sys
from hermes_planner.ops.cli import main
left, connect = [None] * int(sys.argv[1]), sqlite3.connect
def count(statement):
    if statement == "COMMIT":
        left.pop() if left else os.kill(os.getpid(), 9)
def watched(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(count)
    return db
sqlite3.connect = watched
sys.exit(main(sys.argv[2:]))
"""


def news_of(action, live):
    """The line in which the model last heard of an action."""
    (line,) = [line for line in live.last_heard().splitlines() if action["id"] in line]
    return re.sub(r'"result": ".+"', '"result": "HERMES\'S"', line)


def test_an_approval_runs_what_was_previewed_once_and_the_model_hears_of_it(live, whole):
    (live.workspace / "보고서 (1)").mkdir()
    (action,) = live.hold(shell("echo @file:x >> count.txt; cat count.txt", workdir="보고서 (1)"))
    racing = [subprocess.Popen(live.command("queue", "approve", action["id"][:8]), **live.options()) for _ in "ab"]
    assert sorted(process.wait() for process in racing) == [0, 1]
    whole(live.cli("queue", "approve", action["id"]).stderr)
    assert live.files()["보고서 (1)/count.txt"] == "@file:x\n"
    receipt = live.receipt(action["id"])
    assert (receipt["decision"], receipt["outcome"], receipt["arguments"]) == ("approve", "done", action["arguments"])
    assert receipt["asked"].startswith("Do job")
    whole(receipt["reason"])
    live.hold()
    whole(news_of(action, live))
    assert "@file" not in live.last_heard()
    live.hold()
    assert action["id"] not in live.last_heard()


def test_many_long_results_reach_the_model_and_are_not_moved_to_a_file(live):
    session = live.gateway.open_session(live.workspace)
    actions = live.hold([writes(f"long-{n}.md") for n in range(8)], session=session)
    for action in actions:
        decided(live.queue, live.queue.actions.find(action["id"]), "deny", "Not this one. " * 200)
    live.hold(session=session)
    assert [action["id"] in live.last_heard() for action in actions] == [True] * 8


def test_a_command_that_hermes_never_allows_is_refused_even_when_approved(live, whole):
    live.hermes.configure(approvals={"mode": "off", "deny": ["*forbidden*"]})
    (action,) = live.hold(shell("touch forbidden.txt"))
    whole(action["warning"])
    assert live.json("queue", "approve", action["id"], status=1)["state"] == "failed"
    assert "forbidden.txt" not in live.files()


def test_a_patch_over_several_files_lands_as_its_diff_says(live, whole):
    write(live.workspace, {"v4a/kept.md": b"\xef\xbb\xbfone\r\ntwo\r\n", "v4a/gone.md": "bye\n"})
    patch = (
        "*** Begin Patch\n*** Update File: v4a/kept.md\n one\n-two\n+three\n*** Delete File: v4a/gone.md\n*** End Patch"
    )
    (action,) = live.hold(("patch", {"mode": "patch", "patch": patch}))
    whole(action["preview"])
    assert action["risk"] == "destructive"
    assert live.json("queue", "approve", action["id"])["state"] == "done"
    assert (live.workspace / "v4a/kept.md").read_text("utf-8-sig") == "one\nthree\n"
    assert "v4a/gone.md" not in live.files()


def test_a_preview_shows_the_file_that_hermes_would_reach(live, whole):
    write(live.workspace, {"reached/kept.md": "precious\n"})
    (live.workspace / "reached/link.md").symlink_to("kept.md")
    detour, unlink = live.hold(
        writes("reached/absent/../kept.md"), ("patch", {"mode": "patch", "patch": "*** Delete File: reached/link.md"})
    )
    whole(detour["preview"])
    whole(unlink["warning"])
    write(live.workspace, {"reached/kept.md": "mine\n"})
    whole(live.cli("queue", "approve", detour["id"]).stderr)
    assert live.files()["reached/kept.md"] == "mine\n"


def test_a_target_that_changed_since_the_preview_is_left_alone(live, whole):
    write(live.workspace, {"edited.md": "old\n", "a/x.md": "same\n", "b/x.md": "same\n"})
    (live.workspace / "link").symlink_to("a")
    edited, linked = live.hold(writes("edited.md"), writes("link/x.md"))
    write(live.workspace, {"edited.md": "mine\n"})
    (live.workspace / "link").unlink()
    (live.workspace / "link").symlink_to("b")
    for action in (edited, linked):
        result = live.cli("queue", "approve", action["id"])
        assert result.returncode == 1
        whole(result.stderr)
        assert live.receipt(action["id"])["outcome"] == "stale"
    assert [live.files()[name] for name in ("edited.md", "a/x.md", "b/x.md")] == ["mine\n", "same\n", "same\n"]


def test_a_rejected_or_expired_action_never_runs_and_its_secrets_are_erased(live, whole):
    (rejected,) = live.hold(writes("no.txt", "password: hunter2hunter2\n"))
    assert live.cli("queue", "reject", rejected["id"], "--reason", "not today").returncode == 0
    assert b"hunter2" not in b"".join(path.read_bytes() for path in live.hermes.data.glob("*.db"))
    live.hermes.configure_planner("deadline_ms = 30000\n[writes]\nexpiry_minutes = 0.0001\n")
    (expired,) = live.hold(writes("late.txt"))
    live.hermes.configure_planner("deadline_ms = 30000\n")
    assert "not today" in live.last_heard()
    until(lambda: time.time() > live.queue.actions.find(expired["id"]).expires)
    for action, outcome in ((rejected, "rejected"), (expired, "expired")):
        result = live.cli("queue", "approve", action["id"])
        assert result.returncode == 1
        whole(result.stderr)
        assert live.receipt(action["id"])["outcome"] == outcome
    assert not {"no.txt", "late.txt"} & set(live.files())


def test_a_secret_in_a_command_is_erased_with_its_arguments(conversation):
    conversation.run(f"./deploy --token ghp_{'a1B2c3' * 6}")
    decided(conversation.queue, *conversation.queue.waiting(), "deny")
    assert b"a1B2c3" not in conversation.queue.db.path.read_bytes()


def test_the_model_hears_which_files_were_kept_from_a_command_that_the_queue_ran(live):
    folder = write(live.workspace.with_name("withheld"), {"ours/a": "", "theirs/.env": "A=1\n"}) / "ours"
    session = live.gateway.open_session(folder)
    edit, command = live.hold(writes(folder / "b"), shell("touch c; grep -r A= ../theirs; true"), session=session)
    live.json("queue", "approve", edit["id"], "--workspace")
    result = json.loads(live.queue.result_of(live.queue.actions.find(command["id"])))
    assert result["write_gate"] == f"These files may hold credentials, and were not read: {folder.parent}/theirs/.env."


def test_the_start_of_a_long_output_is_shown_to_whoever_approved_the_command(live):
    (action,) = live.hold(shell("touch counted; seq 1001 4000"))
    assert "1234" in live.cli("queue", "approve", action["id"]).stdout.partition("\n")[2]


def test_a_grant_is_good_once_for_that_call_in_that_conversation(live, whole):
    code = f"from hermes_tools import terminal\nterminal('echo {{}} >> {live.workspace}/granted.txt')"
    call, other = (("execute_code", {"code": code.format(word)}) for word in ("ran", "other"))
    (action,) = live.hold(call)
    assert live.json("queue", "approve", action["id"])["state"] == "granted"
    assert len(live.hold(call, session=live.gateway.open_session(live.workspace))) == 1
    assert len(live.hold(other)) == 1
    whole(news_of(action, live))
    assert "granted.txt" not in live.files()
    assert [again["arguments"] for again in live.hold(call, call)] == [call[1]]
    assert live.files()["granted.txt"] == "ran\n"
    assert live.receipt(action["id"])["outcome"] == "done"


def test_the_queue_says_whether_the_plan_foresaw_a_call_and_keeps_text_as_text(live):
    write(live.workspace, {"plan.md": "old\n"})
    actions = live.hold(
        writes("plan.md", "\x1b[2Jgone\u202e\n"), shell("make"), words="Edit plan.md to say new. This is"
    )
    assert [action["foreseen"] for action in actions] == [True, False]
    listing = live.cli("queue").stdout
    assert r"+\x1b[2Jgone\u202e" in listing and "\x1b" not in listing


def test_the_plan_foresees_only_the_command_or_the_file_that_it_names(live):
    asked, other = live.hold([shell("make clean"), shell("rm -rf ~/mail")], words="Run `make clean`. This is")
    assert (asked["foreseen"], other["foreseen"]) == (True, False)
    open_ended = live.hold([shell("rm -rf ~/post"), writes("any.md")], words="Run the tests and fix the bug. This is")
    assert [action["foreseen"] for action in open_ended] == [False, False]


def test_an_approved_call_still_obeys_the_operators_other_guards(stage, whole):
    block = "lambda args, **_: {'action': 'block', 'message': 'Not the budget.'} if 'budget' in str(args) else None"
    install_hermes_plugin(stage.gate_all().hermes, f"def register(ctx): ctx.register_hook('pre_tool_call', {block})")
    stage.hermes.run("-z", stage.prompt([writes("budget.md"), writes("free.md")]))
    blocked, free = (stage.cli("queue", "approve", action["id"]) for action in stage.json("queue"))
    assert (blocked.returncode, free.returncode, list(stage.files())) == (1, 0, ["free.md"])
    whole(blocked.stdout)


@pytest.mark.parametrize("store", ["receipts.db", "queue.db"])
def test_a_command_that_ran_is_reported_as_run_when_a_store_then_fails(live, store, whole):
    path = live.hermes.data / store
    (action,) = live.hold(shell(f"mv {path} {path}.kept && mkdir {path} && echo it ran"))
    try:
        result = live.cli("queue", "approve", action["id"])
    finally:
        path.rmdir()
        path.with_name(f"{store}.kept").replace(path)
    assert result.returncode == 0
    whole(result.stdout)
    if store == "receipts.db":
        assert live.json("queue") is not None and live.receipt(action["id"])["outcome"] == "done"
    else:
        whole(result.stderr)


def test_no_receipt_no_action(live):
    (action,) = live.hold(writes("unrecorded.txt"))
    path = live.hermes.data / "receipts.db"
    path.rename(path.with_suffix(".kept"))
    path.mkdir()
    try:
        assert live.cli("queue", "approve", action["id"]).returncode == 2
    finally:
        path.rmdir()
        path.with_suffix(".kept").replace(path)
    assert "unrecorded.txt" not in live.files()
    assert live.queue.actions.find(action["id"]).state == "waiting"


def test_a_kill_at_any_step_of_an_approval_never_runs_it_twice(live):
    outcomes = []
    for commits in itertools.count():
        (action,) = live.hold(shell(f"echo ran >> step{commits}.txt"))
        live.queue.tidy()
        command = [sys.executable, "-c", DIES_AT_A_COMMIT, str(commits), "queue", "approve", action["id"]]
        status = subprocess.run(command, **live.options()).returncode
        live.queue.tidy()
        outcomes.append((live.queue.actions.find(action["id"]).state, live.files().get(f"step{commits}.txt")))
        if outcomes[-1][0] != "waiting":
            assert live.cli("queue", "approve", action["id"]).returncode == 1
            assert live.files()[f"step{commits}.txt"] == "ran\n"
            assert live.receipt(action["id"])["outcome"] == outcomes[-1][0] and "closed" in live.receipt(action["id"])
        if status != -signal.SIGKILL:
            break
    assert [*dict.fromkeys(outcomes)] == [("waiting", None), ("unknown", "ran\n"), ("done", "ran\n")]


def test_a_kill_in_the_middle_of_the_command_is_unknown_and_never_retried(live, whole):
    (action,) = live.hold(shell("echo ran >> begun.txt; sleep 600"))
    approver = psutil.Popen(live.command("queue", "approve", action["id"]), **live.options())
    until((live.workspace / "begun.txt").exists)
    whole(live.cli("queue", "approve", action["id"]).stderr)
    for process in [approver, *approver.children(recursive=True)]:
        process.kill()
    approver.wait()
    result = live.cli("queue", "approve", action["id"])
    assert result.returncode == 1
    whole(result.stderr)
    assert live.files()["begun.txt"] == "ran\n"
    assert (live.receipt(action["id"])["decision"], live.receipt(action["id"])["outcome"]) == ("approve", "unknown")
    assert any(action["id"] in problem for problem in health.report(live.hermes.home).problems)


def test_planner_in_a_chat_decides_only_at_a_local_terminal(live, whole):
    action, unwanted = live.hold([writes("from-chat.txt"), writes("unwanted.txt")])
    for words in ("queue", f"approve {action['id']}", f"queue approve {action['id']}"):
        said = live.gateway.call("command.dispatch", name="planner", arg=words)["output"]
        whole(said)
    assert "from-chat.txt" not in live.files()
    with Terminal(live.hermes) as terminal:
        terminal.type("/planner queue")
        terminal.wait_for("write from-chat.txt")
        terminal.type(f"/planner approve {action['id']}")
        terminal.wait_for("Carried out")
        terminal.type(f'/planner reject {unwanted["id"]} --reason "not this one"')
        terminal.wait_for("Rejected")
        terminal.type("/planner resume")
        terminal.wait_for("not paused")
    assert live.receipt(unwanted["id"])["result"] == "not this one"
    assert live.files()["from-chat.txt"] == "new\n"


def test_an_empty_queue_writes_nothing_and_a_bad_id_is_an_error(cli, home, whole):
    assert json.loads(cli("queue", "--json").stdout) == []
    for id in ("", "nonesuch", "../x"):
        result = cli("queue", "approve", id)
        assert result.returncode == 2
        whole(result.stderr)
    assert health.report(home).summary.endswith("; no actions waiting")
    assert os.listdir(home) == []


@pytest.mark.parametrize("mishap", ["masked", "pruned", "moved away"])
def test_the_model_hears_a_commands_output_whatever_became_of_its_receipt(conversation, planner, folder, mishap):
    conversation.folder = write(conversation.folder / (".docker" if mishap == "masked" else "deploy"), {"a": "Up\n"})
    conversation.run("touch b; cat a")
    queue = conversation.queue
    (action,) = queue.waiting()
    decided(queue, action, runner=lambda home, action: nullcontext(conversation.use_tool))
    if mishap == "pruned":
        planner("receipts", "prune", "--older-than", "0s")
    elif mishap == "moved away":
        (folder / "receipts.db").unlink()
    queue.tidy()
    (news,) = queue.news("c")
    assert json.loads(news.result or "{}") == {"output": "Up\n", "exit_code": 0}
    queue.mark_reported([news])
    assert queue.actions.find(action.id).result == ""
