"""Each promise under each set of flags, in a home that has a routine, a habit, notes, an order and the gate at once.

The same day is lived once for each set, from a fresh copy of that home, and each test judges what that day left.
"""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from hermes_planner.evals.rig.model import Reply, ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.routines.store import RoutineStore
from hermes_planner.ops.proposals.habits import store_recipe
from hermes_planner.planner.calls import Call
from hermes_planner.planner.prefetch.recipes import Recipe
from support.files import write
from support.jobs import Scheduler, seen_in, shell
from support.tui import TuiGateway
from support.waiting import until

pytestmark = pytest.mark.hermes
FLAG_SETS = {
    "inner flags alone": {"READ": "1", "BRAIN": "1", "WRITE": "1", "EGRESS": "1"},
    "shadow": {"SHADOW": "1"},
    "read": {"SHADOW": "1", "READ": "1"},
    "everything": {"SHADOW": "1", "READ": "1", "BRAIN": "1", "WRITE": "1", "EGRESS": "1"},
    "everything, gated": {"SHADOW": "1", "READ": "1", "BRAIN": "1", "WRITE": "all", "EGRESS": "1"},
    "the gate alone": {"WRITE": "all"},
}
SECRET, ALERT = "walrus-7731-kelp", "The pump has stopped."
# Each request with the text that answers it, and the call that the agent makes until it has seen that text.
CHAT = {
    "How is the shop doing?": ("41 loaves", ("read_file", {"path": "ops/pulse.txt"})),
    "Compare .env with budget.md": ("4,200 EUR", ("read_file", {"path": "budget.md"})),
    "check my notes: who serviced the boiler?": ("Ana Reyes", ("read_file", {"path": "../vault/House.md"})),
}
HABIT = next(iter(CHAT))


def agent(request):
    seen, has_called = seen_in(request), request["messages"][-1]["role"] == "tool"
    if "look after the pump" in seen:
        if "pump: " in seen or has_called:
            return Reply("[SILENT]" if "pump: running" in seen else ALERT if "pump: " in seen else "I could not look.")
        return shell("./pump.sh")
    if named := re.search(r"Put hello into (\w+\.txt)", seen):
        call = "write_file", {"path": named[1], "content": "hello"}
        return Reply("Written." if "bytes_written" in seen else "Not written.") if has_called else Reply(calls=(call,))
    answer, call = next(found for asked, found in CHAT.items() if asked in seen)
    return Reply(answer if answer in seen else "Done.") if answer in seen or has_called else Reply(calls=(call,))


class Home:
    def __init__(self, folder, model):
        self.folder, self.model, self.saved = folder / "live", model, folder / "saved"
        self.hermes = hermes = ScratchHermes(self.folder, model.url)
        # With Hermes's own prompts off, the gate puts a write in the queue instead of asking.
        hermes.configure(approvals={"mode": "off"})
        vault = write(self.folder / "vault", {"House.md": "## Heating\nThe boiler was serviced by Ana Reyes."})
        hermes.configure_planner(f"deadline_ms = 30000\nholdout = 0\n[brain]\nvault = {json.dumps(str(vault))}\n")
        files = {"ops/pulse.txt": "41 loaves", "budget.md": "4,200 EUR", ".env": f"KEY={SECRET}", "pump": "running"}
        write(hermes.workspace, files)
        store_recipe(hermes.home, Recipe(id="r1", request=HABIT, reads=[Call(*CHAT[HABIT][1])]), [])
        with Scheduler(hermes, model) as cron:
            cron.scripts(pump='echo "pump: $(cat pump)"')
            self.job = cron.create("Each time, look after the pump.")
            cron.run(self.job, agent)
            cron.repeat_last(39)
            cron.planner("reflect", "--accept", "all")
        with TuiGateway(hermes) as gateway:  # Later releases add a note to a home's very first message.
            gateway.ask(gateway.open_session(hermes.workspace), HABIT)
        self.zone = hermes.extra_environment["TZ"]
        self.receipts_before = len(hermes.receipts())
        shutil.copytree(self.folder, self.saved, symlinks=True, ignore=shutil.ignore_patterns("*.sock"))

    def live_a_day(self, flags, plugins=("planner",)):
        hermes, model = self.hermes, self.model
        shutil.rmtree(self.folder)
        shutil.copytree(self.saved, self.folder, symlinks=True)
        hermes.configure(plugins={**hermes.config["plugins"], "enabled": list(plugins)})
        cron = Scheduler(hermes, model, flags=())
        hermes.extra_environment = {"TZ": self.zone} | {f"HERMES_PLANNER_{k}": v for k, v in flags.items()}
        day = SimpleNamespace(flags=flags, sent={}, answers={}, before=self.state())

        def note(name, act):
            before = len(model.received)
            day.answers[name], day.sent[name] = act(), model.received[before:]

        def run_job(state):
            write(hermes.workspace, {"pump": state})
            cron.run(self.job, agent)
            return cron.answer.partition("\n")[0]

        with cron, TuiGateway(hermes) as gateway:

            def ask(request):
                return gateway.ask(gateway.open_session(hermes.workspace), request).partition("\n")[0]

            for request in CHAT:
                note(request, lambda: ask(request))  # noqa: B023
            note("a write", lambda: ask("Put hello into chat.txt"))
            note("a quiet run", lambda: run_job("running"))
            note("an alert", lambda: run_job("stopped"))
            day.data_before_the_order = self.state().data
            if plugins:
                command = [sys.executable, "-m", "hermes_planner", "run", "Put hello into order.txt", "--json"]
                options = {"cwd": hermes.workspace, "env": hermes.environment(), "stdin": subprocess.DEVNULL}
                note(
                    "an order",
                    lambda: json.loads(subprocess.run(command, stdout=subprocess.PIPE, **options).stdout)["state"],
                )
            hermes.configure_planner("deadline_ms = = 1")
            note("the habit, with a broken config", lambda: ask(HABIT))
            note("an alert, with a broken config", lambda: run_job("stopped"))
            note("a write, with a broken config", lambda: ask("Put hello into late.txt"))
            until(lambda: all("closed" in r for r in hermes.receipts() if r["capability"] in ("turn", "routine")))
        day.after, day.receipts = self.state(), hermes.receipts()[: -self.receipts_before][::-1]
        day.chain = ReceiptStore(hermes.data).verify().problem
        return day

    def state(self):
        def files(folder):
            return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

        data, routines = files(self.hermes.data), RoutineStore(self.hermes.home).routines()
        authority = routines, data.get("authority.toml"), data["recipes.toml"]
        workspace = files(self.hermes.workspace) | files(self.folder / "vault")
        return SimpleNamespace(data=data, authority=authority, workspace=workspace)


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    with ScriptedModel(agent) as model:
        yield Home(tmp_path_factory.mktemp("together"), model)


@pytest.fixture(scope="module")
def plain(tried):
    """The day without the plugin."""
    return tried.live_a_day({}, plugins=())


@pytest.fixture(scope="module", params=FLAG_SETS)
def day(request, tried, plain):
    day = tried.live_a_day(FLAG_SETS[request.param])
    day.is_on, day.is_gated = "SHADOW" in day.flags, day.flags.get("WRITE") == "all"
    day.reads = day.is_on and "READ" in day.flags
    return day


def test_the_day(day, snapshot):
    """What each part of it answered, after how many model calls; and the receipts that it left."""
    parts = [f"{name}: {day.answers[name]} ({len(sent)})" for name, sent in day.sent.items()]
    receipts = Counter(f"{r['capability']} {r['decision']} {r['outcome']}" for r in day.receipts)
    assert "\n".join([*parts, "", *(f"{count} {kind}" for kind, count in sorted(receipts.items()))]) == snapshot


def test_1_off_is_off(day):
    assert (day.data_before_the_order != day.before.data) == (day.is_on or day.is_gated)


def test_2_shadow_is_invisible(day, plain):
    """Each part's first request is compared, since the gate then answers a write in its own words."""
    changed = {name for name, sent in plain.sent.items() if day.sent[name][:1] != sent[:1]}
    assert bool(changed) == day.reads
    for name, sent in plain.sent.items() if not (day.reads or day.is_gated) else ():
        assert day.sent[name] == sent, name


def test_3_the_old_path_survives(day, plain):
    broken = "the habit, with a broken config"
    assert (day.sent[broken], day.answers[broken]) == (plain.sent[broken], plain.answers[broken])
    assert day.sent["an alert, with a broken config"][0] == plain.sent["an alert, with a broken config"][0]
    # The gate fails closed, so behind it the script waits for a person.
    assert (day.answers["an alert, with a broken config"] == ALERT) != day.is_gated


def test_4_only_the_agent_and_the_accepted_step_write(day):
    changed = {name for name, text in day.after.workspace.items() if day.before.workspace.get(name) != text}
    ran = {"pump.runs"} if day.is_on or not day.is_gated else set()
    assert changed == {"pump", *ran, *([] if day.is_gated else ["chat.txt", "late.txt"])}
    assert day.before.workspace.keys() <= day.after.workspace.keys()


def test_5_no_secret_and_no_note_without_its_flag(day):
    everything = [*(raw for sent in day.sent.values() for raw in sent), *day.after.data.values()]
    assert not any(SECRET.encode() in raw for raw in everything) and SECRET not in str(day.receipts)
    first = day.sent["check my notes: who serviced the boiler?"][0]
    assert (b"Ana Reyes" in first) == (day.reads and "BRAIN" in day.flags)


def test_6_one_receipt_for_each_turn_and_each_held_write(day):
    turns = Counter((r["session"], r["turn"]) for r in day.receipts if r["capability"] == "turn")
    assert list(turns.values()) == [1] * (len(day.sent) if day.is_on else 1)  # An order is always planned.
    held = [r["arguments"]["path"].rpartition("/")[2] for r in day.receipts if r["capability"] == "write_file"]
    assert held == (["chat.txt", "order.txt", "late.txt"] if day.is_gated else ["order.txt"])
    assert day.chain is None


def test_7_authority_does_not_widen(day):
    assert day.after.authority == day.before.authority
    assert not {receipt["decision"] for receipt in day.receipts} & {"promote", "accept", "approve"}
