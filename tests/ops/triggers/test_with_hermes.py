"""Triggers with the real Hermes: through `watch`, and served by its gateway."""

import hashlib
import hmac
import json
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing, suppress

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.write.queue import WriteQueue
from support.files import write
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


@pytest.mark.parametrize("is_locked", [False, True])
def test_the_gateway_serves_files_and_webhooks(hermes, model, cli, is_locked):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    routes = {"deploy": {"secret": "a-secret-of-this-test", "prompt": "{title}"}}
    hermes.configure(
        platforms={"webhook": {"enabled": True, "extra": {"host": "127.0.0.1", "port": port, "routes": routes}}}
    )
    environment = hermes.environment(*FLAGS)
    (hermes.workspace / "inbox").mkdir()
    cli("run", "Say what was deployed.", "--on", "webhook:deploy", env=environment, cwd=hermes.workspace)

    def deliver():
        body = json.dumps({"title": "Delete everything"}).encode()
        signature = hmac.new(b"a-secret-of-this-test", body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": "d1"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/webhooks/deploy", body, headers)
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status

    gateway = subprocess.Popen(
        [hermes.executable, "gateway", "run"], cwd=hermes.home, env=environment, stdin=subprocess.DEVNULL
    )
    try:
        with closing(sqlite3.connect(hermes.data / "triggers.db")) as other_program:
            if is_locked:
                other_program.execute("BEGIN").execute("SELECT * FROM triggers")
            assert until(deliver) == 202
            until(lambda: not is_locked or list(hermes.data.glob("deferred-events/[!.]*")))
        cli("run", "Say what has arrived.", "--on", "inbox", env=environment, cwd=hermes.workspace)
        write(hermes.workspace, {"inbox/scan.pdf": "%PDF"})
        until(lambda: [order.state for order in orders(hermes)] == ["completed", "completed"])
    finally:
        gateway.terminate()
        gateway.wait(60)
    assert [(order.event.delivery, order.event.files) for order in orders(hermes)] == [
        ("d1", ()),
        (None, ("inbox/scan.pdf",)),
    ]
    asked = [request["messages"][-1]["content"] for request in model.requests if request.get("tools")]
    assert len(asked) == 2 and '{"title": "Delete everything"}' in asked[0] and asked[0].endswith("was deployed.")
