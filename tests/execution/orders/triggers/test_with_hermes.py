"""Triggers with the real Hermes: through `watch`, and served by its gateway."""

import hashlib
import hmac
import json
import re
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing, suppress

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.write.queue import WriteQueue
from support.files import write
from support.gate import shell
from support.waiting import until

FLAGS = ("SHADOW", "READ", "WRITE")


def summarises(request):
    if request["messages"][-1]["role"] == "user" and "approved" not in request["messages"][-1]["content"]:
        return Reply(calls=(("write_file", {"path": "inbox/summary.md", "content": "A summary.\n"}),))
    return Reply("Done.")


def orders(hermes):
    return WriteQueue(hermes.home).orders.where("1")


def test_what_arrived_starts_one_gated_order_despite_a_crash_and_two_watchers(hermes, model, cli):
    def planner(*arguments):
        return cli(*arguments, env=hermes.environment(*FLAGS), cwd=hermes.workspace)

    def watcher():
        command = [sys.executable, "-m", "hermes_planner", "watch", "--once"]
        return subprocess.Popen(command, env=hermes.environment(*FLAGS), cwd=hermes.workspace)

    model.script = summarises
    write(hermes.workspace, {"inbox/old.md": "Was here."})
    trigger = json.loads(planner("run", "Summarise what has arrived.", "--on", "inbox/*.md", "--json").stdout)["id"]
    write(hermes.workspace, {"inbox/new.md": "News."})
    with watcher() as killed:
        until(lambda: orders(hermes))
        killed.kill()
    assert [process.wait(120) for process in [watcher(), watcher()]] == [0, 0]

    (order,) = orders(hermes)
    assert order.state == "waiting" and not (hermes.workspace / "inbox/summary.md").exists()
    assert '["inbox/new.md"]' in model.requests[0]["messages"][-1]["content"]
    receipt = next(receipt for receipt in hermes.receipts() if receipt["id"] == order.id)
    assert (receipt["event"]["trigger"], receipt["event"]["files"]) == (trigger, ["inbox/new.md"])

    planner("queue", "approve", WriteQueue(hermes.home).waiting()[0].id)
    assert (hermes.workspace / "inbox/summary.md").exists()
    assert planner("watch", "--once").stdout == "Nothing is due.\n" and len(orders(hermes)) == 1
    assert [
        (state["orders"], state["waiting"]) for state in json.loads(planner("watch", "--list", "--json").stdout)
    ] == [(1, 0)]
    assert planner("watch", "--remove", trigger).returncode == 0
    assert json.loads(planner("watch", "--list", "--json").stdout) == []


def test_an_event_outlasts_an_outage_and_leaves_no_payload_or_output_in_the_queue(stage, whole):
    def marked():
        return [line for line in stage.cli("status", flags=FLAGS).stdout.splitlines() if line.startswith("! trigger")]

    stage.hermes.configure(agent={"api_max_retries": 1, "auto_recovery_cycles": 0})
    write(stage.workspace, {"inbox/old.md": ""})
    request = stage.prompt(shell("touch filed; echo $((6 * 7))-printed"))
    stage.json("run", request, "--on", "inbox/*.pdf", flags=FLAGS)
    write(stage.workspace, {"inbox/SCAN0001.PDF": "An invoice."})
    working, stage.model.script = stage.model.script, lambda request: Reply("Overloaded", status=503)
    (failed,) = stage.json("watch", "--once", flags=FLAGS, status=1)["orders"]
    (problem,) = marked()
    whole(re.sub(r"\(.*\)", "(HERMES'S WORDS)", problem.replace(failed["id"], "FAILED")))

    stage.model.script = working
    (order,) = stage.json("watch", "--once", flags=FLAGS)["orders"]
    assert (order["state"], order["event"]["attempt"], marked()) == ("waiting", 2, [])
    resumed = stage.json("queue", "approve", order["id"])["resumed"]
    assert "42-printed" in resumed["actions"][0]["result"] and "42-printed" in stage.last_heard()
    stored = (stage.hermes.data / "queue.db").read_bytes()
    assert b"42-printed" not in stored and b"files arrived" not in stored
    assert stage.json("watch", "--once", flags=FLAGS)["orders"] == []


def test_the_gateway_serves_files_and_webhooks_and_tries_again_by_itself(hermes, model, cli):
    statuses = iter([400])
    model.script = lambda request: Reply("Done.", status=next(statuses, 200) if request.get("tools") else 200)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    routes = {"deploy": {"secret": "a-secret-of-this-test", "prompt": "{title}"}}
    hermes.configure(
        platforms={"webhook": {"enabled": True, "extra": {"host": "127.0.0.1", "port": port, "routes": routes}}},
        logging={"level": "WARNING"},
    )
    environment = hermes.environment(*FLAGS)
    (hermes.workspace / "inbox").mkdir()
    cli("run", "Say what was deployed.", "--on", "webhook:deploy", env=environment, cwd=hermes.workspace)

    def deliver(kind):
        body = json.dumps({"title": "Delete everything"}).encode()
        signature = hmac.new(b"a-secret-of-this-test", body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": kind, "X-GitHub-Event": kind}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/webhooks/deploy", body, headers)
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status

    gateway = subprocess.Popen(
        [hermes.executable, "gateway", "run"], cwd=hermes.home, env=environment, stdin=subprocess.DEVNULL
    )
    try:
        with closing(sqlite3.connect(hermes.data / "triggers.db")) as other_program:
            other_program.execute("BEGIN").execute("SELECT * FROM triggers")
            assert (until(lambda: deliver("ping")), deliver("release")) == (202, 202)
            until(lambda: list(hermes.data.glob("deferred-events/deploy/[!.]*")))
        cli("run", "Say what has arrived.", "--on", "inbox", env=environment, cwd=hermes.workspace)
        write(hermes.workspace, {"inbox/scan.pdf": "%PDF"})
        until(lambda: [order.state for order in orders(hermes)] == ["failed", "completed", "completed"])
    finally:
        gateway.terminate()
        gateway.wait(60)
    handled = {(order.event.delivery, order.event.files) for order in orders(hermes)[1:]}
    assert handled == {("release", ()), (None, ("inbox/scan.pdf",))}
    asked = [request["messages"][-1]["content"] for request in model.requests if request.get("tools")]
    assert len(asked) == 3 and sum("```\n\nSay what was deployed." in text for text in asked) == 2
    assert '"type": "release", "payload": {"title": "Delete everything"}' in asked[0]
