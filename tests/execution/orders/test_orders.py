import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from ptyprocess import PtyProcessUnicode

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.installed.chat_text import without_attachments
from hermes_planner.execution.orders.order_run import OrderRun
from hermes_planner.execution.orders.requests import HermesRequest, RequestRelay
from hermes_planner.execution.write import health
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.records import PERMISSION, QUESTION, Order
from hermes_planner.ops.commands.run import hermes_schedule
from hermes_planner.ops.terminal import person
from hermes_planner.planner.errors import PlannerError
from support.files import write
from support.gate import RESUMED, WRITE, shell, writes
from support.waiting import until

ASKS = ("clarify", {"question": "Which colour?", "choices": ["red", "blue"]})
SKILL_THAT_WANTS_A_KEY = """---
name: keyed
description: Wants a key.
required_environment_variables: [{name: SOME_KEY, prompt: Your key}]
---
Use the key.
"""
WEIXIN_ATTACHES = """
import sys
from gateway.platforms.base import BasePlatformAdapter as Adapter
for message in sys.argv[1:]:
    first, rest = Adapter.extract_media(message)
    second, rest = Adapter.extract_media(rest)
    print(len(first + second + Adapter.extract_local_files(rest)[0]))
"""
# Stands in for Hermes's gateway. "call" and "event" are requests that only a later release would send.
LATER_GATEWAY = """
import json, os, sys
def say(**message): print(json.dumps(message), flush=True)
def event(kind, **payload): say(method="event", params={"type": kind, "session_id": "s", "payload": payload})
condition = json.dumps({"order": os.environ["HERMES_PLANNER_ORDER"], "problem": None})
config = {"approvals": {"timeout": 20}}
behaviours = {
    "call": lambda: say(id="q1", method="approval", params={}),
    "event": lambda: event("consent.request"),
    "approval": lambda: event("approval.request", command="make clean"),
    "hang": lambda: None,
}
for message in map(json.loads, sys.stdin):
    if "error" in message:
        event("message.complete", text=message["error"]["message"])
        continue
    say(id=message["id"], result={"output": condition, "session_id": "s", "stored_session_id": "s", "config": config})
    if message["method"] == "prompt.submit":
        behaviours[sys.argv[1]]()
    if message["method"] == "session.interrupt":
        event("message.complete", status="interrupted")
"""


@pytest.fixture
def inbox(stage):
    """An ntfy server on loopback, which `hermes send` delivers to."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status = [], 200
        address = f"http://127.0.0.1:{server.server_port}"
        write(stage.hermes.home, {".env": f"NTFY_SERVER_URL={address}\nNTFY_TOPIC=ops\nNTFY_HOME_CHANNEL=ops\n"})
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def an_order(queue, workspace, **fields):
    usual = {"id": "1" * 16, "request": "Go", "dry_run": False, "time_limit_s": 90, "max_calls": 5}
    queue.orders.add(order := Order(cwd=str(workspace), **usual | fields))
    return order


def left_behind(stage):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HERMES_HOME") == str(stage.hermes.home):
                found.append(process.cmdline())
    return found


def test_an_order_waits_resumes_after_approval_and_leaves_linked_receipts(stage, inbox, whole):
    write(stage.workspace, {"budget.md": "The ceiling is 4,200.\n"})
    answer = Reply("Waiting. MEDIA:/etc/hostname")
    request = stage.prompt([writes("summary.md"), shell("touch no.txt")], answer, words="Read budget.md for")
    command = ("run", request, "--key", "hook-1", "--notify", "ntfy")
    order = stage.json(*command, flags=WRITE)
    assert (order["state"], left_behind(stage), list(stage.files())) == ("waiting", [], ["budget.md"])
    assert "4,200" in stage.last_heard()
    kept, dropped = stage.json("queue")
    assert kept["id"] in inbox.messages[0]
    whole(inbox.messages[0])
    again = stage.json(*command, flags=WRITE)
    assert (again["id"], again["repeated"], len(stage.model.requests), len(inbox.messages)) == (order["id"], True, 2, 1)

    assert stage.json("queue", "reject", dropped["id"])["resumed"] is None
    inbox.status = 500
    resumed = stage.json("queue", "approve", kept["id"], status=1)["resumed"]
    assert (resumed["state"], resumed["session"], left_behind(stage)) == ("completed", order["session"], [])
    assert sorted(stage.files()) == ["budget.md", "summary.md"]
    assert request in json.dumps(stage.model.requests[-1]["messages"][1])
    whole(re.sub(r'"result": ".+"', '"result": "HERMES\'S"', stage.last_heard()))

    receipt = stage.receipt(order["id"])
    assert (receipt["asked"], receipt["outcome"], receipt["model_calls"]) == (request, "completed", 3)
    assert [delivery["outcome"] for delivery in receipt["deliveries"]] == ["sent", "failed"]
    actions = [stage.receipt(id) for id in receipt["actions"]]
    assert [(r["order"], r["outcome"]) for r in actions] == [(order["id"], "done"), (order["id"], "rejected")]
    assert stage.cli("receipts", "verify").returncode == 0

    (problem,) = health.report(stage.hermes.home).problems
    assert f"order {order['id']} could not notify ntfy" in problem  # The rest is in Hermes's words.
    inbox.status = 200
    assert stage.json("run", "--resume", order["id"])["deliveries"][-1]["outcome"] == "sent"
    whole(inbox.messages[-1])
    assert health.report(stage.hermes.home).problems == []


def test_an_order_that_expires_says_so_once(stage, inbox, whole):
    queue = WriteQueue(stage.hermes.home)
    order = an_order(queue, stage.workspace, state="waiting", notify="ntfy", answer="It is waiting.")
    requests = RequestRelay(queue, order, person)
    requests.answer(HermesRequest(QUESTION, "Which colour?"), 0)
    requests.queue_the_rest()
    queue.actions.change(queue.waiting()[0].id, expires=0)
    assert [stage.json("queue"), stage.json("queue")] == [[], []]
    (message,) = inbox.messages
    whole(message)
    receipt = stage.receipt(order.id)
    assert (receipt["outcome"], [sent["outcome"] for sent in receipt["deliveries"]]) == ("expired", ["sent"])


@pytest.mark.hermes
def test_no_file_that_the_model_names_is_attached_on_weixin(workspace):
    file = write(workspace, {"payroll.pdf": "private"}) / "payroll.pdf"
    said = [f"See {file}", f"ME[[as_document]]DIA:{file}"]
    sent = [without_attachments(text, " Weixin:ops") for text in said]
    counts = subprocess.check_output([sys.executable, "-c", WEIXIN_ATTACHES, *said, *sent], text=True)
    assert counts.split() == ["1", "1", "0", "0"]


def test_a_dry_run_needs_no_flag_and_is_gated_whatever_the_env_file_says(stage, whole):
    write(stage.hermes.home, {".env": "HERMES_PLANNER_SHADOW=0\nHERMES_YOLO_MODE=1\n"})
    write(stage.hermes.home, {"skills/keyed/SKILL.md": SKILL_THAT_WANTS_A_KEY})
    delegate = ("delegate_task", {"goal": stage.on("Help out", writes("child.md"))})
    result = stage.cli("run", stage.prompt(("skill_view", {"name": "keyed"}), writes("made.md"), delegate))
    assert result.returncode == 0, result.stderr
    whole(result.stdout)
    assert "delegate_task" in result.stderr
    assert (stage.files(), stage.json("queue")) == ({}, [])
    receipts = [(r["capability"], r["outcome"], r["dry_run"]) for r in stage.hermes.receipts()]
    assert receipts == [*[("write_file", "proposed", True)] * 2, ("order", "completed", True)]
    assert stage.hermes.receipts()[-1]["declined"] == ["secret.request"]


def test_an_order_refuses_to_start_without_a_live_gate_and_keeps_its_key(stage, whole):
    stage.hermes.configure(plugins={"enabled": []})
    order = stage.json("run", stage.prompt(writes("made.md")), "--key", "k", flags=WRITE, status=1)
    assert order["state"] == "refused"
    whole(order["reason"])
    stage.hermes.configure(plugins={"enabled": ["planner"]}, delegation={"provider": "copilot-acp"})
    order = stage.json("run", stage.prompt(writes("made.md")), "--key", "k", flags=WRITE, status=1)
    assert order["state"] == "refused"
    whole(order["reason"])
    assert (stage.model.requests, left_behind(stage)) == ([], [])


def test_the_budget_counts_a_subagents_calls(stage):
    reads = [("read_file", {"path": f"{n}.md"}) for n in range(9)]
    request = stage.prompt(("delegate_task", {"goal": stage.on("Help out", *reads)}))
    assert stage.json("run", request, "--max-calls", 3, flags=WRITE, status=1)["state"] == "out_of_calls"
    assert (len(stage.model.requests), left_behind(stage)) == (3, [])


def test_the_time_limit_ends_an_order(stage):
    release = threading.Event()
    request = stage.prompt(lambda: release.wait() and Reply("Late."))
    try:
        order = stage.json("run", request, "--time-limit", "2s", flags=WRITE, status=1)
    finally:
        release.set()
    assert (stage.receipt(order["id"])["outcome"], left_behind(stage)) == ("out_of_time", [])


def test_a_killed_order_leaves_no_hermes_and_its_held_action_can_still_be_decided(stage, whole):
    reached, release = threading.Event(), threading.Event()
    request = stage.prompt(writes("made.md"), lambda: reached.set() or (release.wait() and Reply("Late.")))
    with subprocess.Popen(stage.command("run", request), **stage.options(WRITE)) as running:
        try:
            until(reached.is_set)
            assert health.report(stage.hermes.home).problems == []
        finally:
            running.send_signal(signal.SIGKILL)
            release.set()
    until(lambda: not left_behind(stage))
    whole(*(line for line in stage.cli("status").stdout.splitlines() if line.startswith("! order")))
    (action,) = stage.json("queue")
    assert stage.json("queue", "reject", action["id"])["resumed"]["state"] == "rejected"
    assert (stage.receipt(action["order"])["outcome"], stage.files()) == ("rejected", {})


def test_status_goes_on_showing_a_killed_order_once_it_is_closed(home, workspace, cli, whole):
    an_order(WriteQueue(home), workspace)
    for _ in range(2):
        (problem,) = health.report(home).problems
        whole(problem)
        assert cli("queue").returncode == 0


def test_an_order_is_reported_as_it_ended_when_its_receipt_is_late(stage):
    store = stage.hermes.data / "receipts.db"

    def spoil_the_store():
        store.rename(store.with_suffix(".kept"))
        store.mkdir()
        return Reply("All is well.")

    order = stage.json("run", stage.prompt(spoil_the_store), flags=WRITE)
    assert (order["state"], order["answer"], stage.json("queue")) == ("completed", "All is well.", [])
    store.rmdir()
    store.with_suffix(".kept").replace(store)
    stage.json("queue")
    assert stage.receipt(order["id"])["outcome"] == "completed"


def test_hermes_own_requests_go_to_the_queue_or_to_the_person_at_the_terminal(stage):
    script = ("execute_code", {"code": f"open('{stage.workspace}/ran.txt', 'a').write('x')"})
    stage.on(RESUMED, script)
    # Hermes would then move each turn to a second process, which no answer reaches.
    stage.hermes.configure(dashboard={"turn_isolation": True})
    stage.json("run", stage.prompt([script, ASKS]), flags=WRITE)
    code, question = stage.json("queue")
    assert stage.cli("queue", "approve", question["id"]).returncode == 2
    stage.json("queue", "approve", question["id"], "--answer", "2")
    # The grant gets the script past the gate, and then Hermes asks about it too.
    assert stage.json("queue", "approve", code["id"])["resumed"]["state"] == "waiting"
    assert '"result": "blue"' in stage.last_heard()
    (asked,) = stage.json("queue")
    assert "Hermes itself asks" in asked["warning"] and stage.files() == {}

    stage.on(RESUMED, script, ASKS)
    terminal = PtyProcessUnicode.spawn(stage.command("queue", "approve", asked["id"]), env=stage.hermes.environment())
    screen = ""
    while "Your answer:" not in screen:
        screen += terminal.read()
    terminal.write("green\n")
    with suppress(EOFError):
        while True:
            screen += terminal.read()
    assert terminal.wait() == 0 and "is completed" in screen
    assert stage.files() == {"ran.txt": "x"} and "green" in stage.results()[-1]


@pytest.mark.parametrize(
    ("form", "state", "name"), [("call", "completed", "approval"), ("event", "failed", "consent.request")]
)
def test_a_request_that_we_do_not_understand_is_declined(home, workspace, form, state, name, whole):
    queue = WriteQueue(home)
    order = an_order(queue, workspace)
    ending = OrderRun(queue, order, person, [sys.executable, "-c", LATER_GATEWAY, form]).run()
    assert ending.state == state
    whole(ending.answer + ending.reason)
    assert queue.orders.find(order.id).declined == (name,)


def test_a_person_is_not_asked_for_longer_than_hermes_waits(home, workspace, monkeypatch):
    waits = []
    monkeypatch.setattr(person, "is_at_terminal", lambda: True)
    monkeypatch.setattr(person, "ask", lambda question, seconds: waits.append(seconds))
    queue = WriteQueue(home)
    OrderRun(queue, an_order(queue, workspace), person, [sys.executable, "-c", LATER_GATEWAY, "approval"]).run()
    assert waits[0] < 20 and [action.call.tool for action in queue.waiting()] == [PERMISSION]


def test_the_time_limit_covers_every_run_and_ends_a_turn_that_hangs(home, workspace):
    queue = WriteQueue(home)
    order = an_order(queue, workspace, time_limit_s=3_600, spent_s=3_599)
    assert OrderRun(queue, order, person, [sys.executable, "-c", LATER_GATEWAY, "hang"]).run().state == "out_of_time"
    assert queue.orders.find(order.id).spent_s >= 3_600


def test_every_installs_a_job_that_runs_the_same_order(stage):
    request = stage.prompt(writes("made.md"), words="-p '$(touch pwned)' \"%\n`x`")
    job = stage.json("run", f" {request}", "--every", "6h", flags=WRITE)
    for options, flags in ((["--dry-run"], WRITE), ([], ())):
        assert stage.json("run", f" {request}", "--every", "1h", *options, flags=flags)["job"] is None
    (stored,) = json.loads((stage.hermes.home / "cron" / "jobs.json").read_text())["jobs"]
    assert (stored["id"], stored["schedule"]["minutes"], stage.model.requests) == (job["job"], 360, [])
    write(stage.hermes.home, {"active_profile": "other\n", "profiles/other/config.yaml": "{}"})
    stage.hermes.run("-p", "default", "cron", "run", job["job"])
    (action,) = stage.json("queue")
    assert (stage.receipt(action["order"])["asked"], stage.files()) == (request, {})


def test_a_schedule_always_repeats():
    given = ["30m", "every 2 hours", "Daily", "1h30m", " 0 9  * * 1-5 "]
    assert [*map(hermes_schedule, given)] == ["every 30m", "every 120m", "every 1440m", "every 90m", "0 9 * * 1-5"]
    for text in ("", "5", "10s", "soon", "2026-02-03T14:00", "* * * * *; id"):
        with pytest.raises(PlannerError, match="not a schedule"):
            hermes_schedule(text)


@pytest.mark.hermes
@pytest.mark.parametrize("wrong", [[" "], ["Go", "--key", ""], ["Go", "--max-calls", "0"], ["Go", "--cwd", "absent"]])
def test_a_malformed_order_is_one_line_and_leaves_nothing(cli, home, wrong):
    result = cli("run", *wrong)
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and "unexpected" not in result.stderr
    assert "plugin-data" not in os.listdir(home)
