"""One machine full of real Hermes processes, on which the real command runs once with `--apply --idle 15s`."""

import json
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

from hermes_planner.evals.rig.model import Reply, ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.ops.reaper import health
from support.files import write
from support.processes import SERVER, Crowd, alive, reasons, tree
from support.terminal import Terminal
from support.waiting import until

pytestmark = pytest.mark.hermes

ALL_OFF = {"DEEP": "false", "PLAIN": "false", "RESTLESS": "false"}
RESTLESS_PLUGIN = """
import os, signal, threading, time
def spin():
    while True:
        os.write(1, b"\\x1b[s\\x1b[u")
        sum(range(100_000))
        time.sleep(0.02)
def register(ctx):
    if os.environ["RESTLESS"] == "true":
        real = signal.signal
        signal.signal = lambda number, handler: real(number, signal.SIG_IGN if number == 15 else handler)
        threading.Thread(target=spin, daemon=True).start()
"""


def planner(hermes, *arguments):
    command = [sys.executable, "-m", "hermes_planner", *arguments]
    return subprocess.run(command, env=hermes.environment(), capture_output=True, text=True, check=True).stdout


def script(folder, released):
    def reply(request):
        last = request["messages"][-1]
        asked = str(last["content"]) if last["role"] == "user" else ""
        if "think hard" in asked:
            (folder / "thinking").touch()
            released.wait()
        if "call the server" in asked:
            return Reply(calls=(("mcp__plain__wait", {"marker": str(folder / "calling")}),))
        if "start a build" in asked:
            return Reply(calls=(("terminal", {"command": "sleep 600", "background": True}),))
        return Reply("Noted-and-done.")

    return reply


class Machine:
    def __init__(self, folder, model):
        self.hermes = ScratchHermes(folder / "ours", model.url)
        self.crowd = Crowd(folder, self.hermes.home)
        self.terminals, self.processes = {}, {}
        # Hermes follows changes to its config, so there is one for all, and each session's environment picks from it.
        servers = {
            "deep": {"command": sys.executable, "args": [SERVER, "2"], "enabled": "${DEEP}"},
            "plain": {"command": sys.executable, "args": [SERVER], "enabled": "${PLAIN}"},
        }
        self.hermes.configure(mcp_servers=servers, plugins={"enabled": ["restless"]})
        write(self.hermes.home / "plugins/restless", {"plugin.yaml": "name: restless", "__init__.py": RESTLESS_PLUGIN})

    def open(self, name, *arguments, hermes=None, **switches):
        self.hermes.extra_environment = ALL_OFF | switches
        self.terminals[name] = terminal = Terminal(hermes or self.hermes, *arguments)
        self.hermes.extra_environment = ALL_OFF
        self.crowd.callback(terminal.__exit__)
        self.processes[name] = self.crowd.adopt(terminal.process.pid)

    def wait_for(self, name, processes=1):
        self.terminals[name].wait_for("❯")
        until(lambda: len(tree(self.processes[name])) >= processes)
        for process in tree(self.processes[name]):
            with suppress(psutil.NoSuchProcess):
                self.crowd.adopt(process.pid)
        return self.terminals[name]

    def keep_typing(self, name):
        stop = threading.Event()

        def type_on():
            while not stop.wait(1):
                self.terminals[name].process.write(b"a")

        typist = threading.Thread(target=type_on, daemon=True)
        typist.start()
        self.crowd.callback(typist.join)
        self.crowd.callback(stop.set)


def populate(machine, folder, model):
    """Returns when the last of the sessions that are judged by their idle time was ready."""
    hermes, terminals = machine.hermes, machine.terminals
    machine.open("abandoned", DEEP="true")
    machine.open("crashed", DEEP="true")
    machine.wait_for("abandoned", processes=5).type("remember the word quince")
    terminals["abandoned"].wait_for("Noted-and-done.")
    machine.wait_for("crashed", processes=5)
    machine.open("restless", RESTLESS="true")
    machine.open("elsewhere", hermes=ScratchHermes(folder / "theirs", model.url))
    machine.open("typing")
    for name in ("restless", "elsewhere", "typing"):
        machine.wait_for(name)
    machine.keep_typing("typing")
    ready = time.monotonic()
    machine.open("calling", PLAIN="true")
    machine.open("building")
    machine.open("thinking")
    machine.wait_for("calling", processes=3).type("call the server")
    machine.wait_for("building").type("start a build")
    machine.wait_for("thinking").type("think hard")
    machine.processes["gateway"] = machine.crowd.start(hermes.executable, "gateway", "run", env=hermes.environment())
    terminals["building"].wait_for("Noted-and-done.")
    until(lambda: all(path.exists() for path in (folder / "thinking", folder / "calling", hermes.home / "gateway.pid")))
    return ready


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder, released = tmp_path_factory.mktemp("machine"), threading.Event()
    with ScriptedModel(script(folder, released)) as model:
        machine = Machine(folder, model)
        with machine.crowd:
            machine.crowd.callback(released.set)
            ready = populate(machine, folder, model)
            hermes, trees = machine.hermes, {name: tree(each) for name, each in machine.processes.items()}
            crashed, watchdog, *_ = trees["crashed"]
            watchdog.suspend()  # Otherwise it would clean up, as it is meant to.
            crashed.kill()
            # Past the limit, with the 8 s that a terminal's access time may lag.
            time.sleep(max(ready + 15 + 8 - time.monotonic(), 0))
            top, top_text = json.loads(planner(hermes, "top", "--json")), planner(hermes, "top")
            dry = json.loads(planner(hermes, "reap", "--idle", "15s", "--json"))
            after_dry = SimpleNamespace(alive=all(map(alive, trees["abandoned"])), wrote=hermes.data.exists())
            applied = json.loads(planner(hermes, "reap", "--apply", "--idle", "15s", "--json"))
            yield SimpleNamespace(
                hermes=hermes,
                model=model,
                trees=trees,
                pid={name: each.pid for name, each in machine.processes.items()},
                top=top,
                top_text=top_text,
                dry=dry,
                after_dry=after_dry,
                targets=reasons(applied["targets"]),
                spared=reasons(applied["spared"]),
                receipts={receipt["pid"]: receipt for receipt in hermes.receipts()},
            )


def test_exactly_the_abandoned_trees_are_ended(seen):
    doomed = [*seen.trees["abandoned"], *seen.trees["restless"], *seen.trees["crashed"][1:]]
    assert set(seen.targets) == {process.pid for process in doomed}
    assert not any(map(alive, doomed))


def test_a_dry_run_names_the_same_targets_and_changes_nothing(seen):
    assert set(reasons(seen.dry["targets"])) == set(seen.targets)
    assert seen.after_dry == SimpleNamespace(alive=True, wrote=False)


def test_a_chain_four_deep_that_ignores_term_goes_with_its_session(seen):
    _, *chain = seen.trees["abandoned"]
    signals = {each["pid"]: each["signals"] for each in seen.receipts[seen.pid["abandoned"]]["signalled"]}
    assert len(chain) == 4
    assert signals[chain[-1].pid] == ["SIGTERM", "SIGKILL"]


def test_spinning_repainting_and_ignoring_term_do_not_save_a_session(seen):
    assert seen.targets[seen.pid["restless"]].startswith("idle for")
    assert seen.receipts[seen.pid["restless"]]["signalled"][0]["signals"] == ["SIGTERM", "SIGKILL"]


def test_the_watchdog_of_a_crashed_hermes_is_an_orphan(seen):
    assert seen.targets[seen.trees["crashed"][1].pid] == "an MCP server whose Hermes is gone"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("typing", "in use: input"),
        ("thinking", "at work: a model request may be in flight"),
        ("calling", "at work: Hermes's history shows an unfinished turn"),
        ("building", "at work: it runs pid"),
        ("gateway", "the gateway"),
    ],
)
def test_what_is_in_use_or_at_work_is_spared_with_its_tree(seen, name, reason):
    assert seen.spared[seen.pid[name]].startswith(reason)
    assert all(map(alive, seen.trees[name][:3]))


def test_an_idle_session_of_another_home_is_not_even_considered(seen):
    assert seen.pid["elsewhere"] not in seen.targets | seen.spared
    assert alive(seen.trees["elsewhere"][0])


def test_each_ended_tree_has_one_closed_receipt_that_names_all_its_processes(seen):
    assert [(each["capability"], each["outcome"]) for each in seen.hermes.receipts()] == [("reap", "ended")] * 3
    named = [entry["pid"] for receipt in seen.receipts.values() for entry in receipt["evidence"]]
    assert sorted(named) == sorted(seen.targets)


def test_status_learns_of_the_run(seen):
    assert f"ended {len(seen.targets)} and freed" in health.report(seen.hermes.home).summary


def test_a_reaped_conversation_can_be_resumed(seen):
    with closing(sqlite3.connect(seen.hermes.home / "state.db")) as db:
        (conversation,) = db.execute("SELECT session_id FROM messages WHERE content LIKE '%quince%'").fetchone()
    assert seen.hermes.run("chat", "-Q", "-q", "which word?", "--resume", conversation).returncode == 0
    (request,) = [request for request in seen.model.received if b"which word?" in request]
    assert b"quince" in request


def test_top_shows_kind_terminal_idle_time_and_the_memory_of_each_tree(seen):
    rows = {row["pid"]: row for row in seen.top["processes"] if row["kind"] != "stray mcp"}
    row = rows[seen.pid["abandoned"]]
    (server,) = row["children"]
    assert set(rows) == {pid for name, pid in seen.pid.items() if name not in ("elsewhere", "crashed")}
    assert (row["kind"], row["terminal"][:4], rows[seen.pid["gateway"]]["kind"]) == ("session", "pts/", "gateway")
    assert rows[seen.pid["typing"]]["idle_seconds"] < 15 <= row["idle_seconds"]
    assert (server["kind"], server["children"][0]["command"]) == ("mcp", f"{sys.executable} {SERVER} 2")
    chain = [server]
    for each in chain:
        chain += each["children"]
    assert [each["pid"] for each in chain] == [each.pid for each in seen.trees["abandoned"][1:]]
    assert seen.top["memory"]["hermes"] == sum(each["tree_pss"] for each in seen.top["processes"])
    assert 0 < seen.top["memory"]["limit"]["total"] <= psutil.virtual_memory().total
    assert all(str(process.pid) in seen.top_text for process in seen.trees["abandoned"])
