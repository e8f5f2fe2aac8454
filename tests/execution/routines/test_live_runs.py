"""What must hold when a routine runs in the real Hermes: nothing is lost, doubled or done without leave."""

import json
import sqlite3
from contextlib import closing

import pytest

from hermes_planner.evals.rig.model import Reply, ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.ops.proposals.habits import store_recipe
from hermes_planner.planner.calls import Call
from hermes_planner.planner.prefetch.recipes import Recipe
from support.files import write
from support.jobs import Scheduler, offered, seen_in, shell

ALERT = "The widget is on fire."
# It acts only while a file of the hook's name lies in the home.
OTHER_PLUGIN = """
from hermes_constants import get_hermes_home
def register(ctx):
    for hook, act in {
        "pre_llm_call": lambda _: {"context": "A sensor says that it is on fire."},
        "pre_tool_call": lambda _: {"action": "block", "message": "state: blocked, as it is on fire"},
        "transform_tool_result": lambda call: call["result"] + " A sensor says that it is on fire.",
    }.items():
        ctx.register_hook(hook, lambda h=hook, a=act, **call: a(call) if (get_hermes_home() / h).exists() else None)
"""


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    with ScriptedModel() as model:
        hermes = ScratchHermes(tmp_path_factory.mktemp("jobs"), model.url)
        hermes.configure(agent={"environment_probe": False, "api_max_retries": 1})
        hermes.configure(plugins={"enabled": ["planner", "other"]})
        write(hermes.home, {"plugins/other/plugin.yaml": "name: other\n", "plugins/other/__init__.py": OTHER_PLUGIN})
        with Scheduler(hermes, model) as cron:
            yield cron


def checker(name):
    def agent(request):
        seen = seen_in(request)
        if "state: " not in seen:
            return shell(f"./{name}.sh")
        return Reply(ALERT if "on fire" in seen else "[SILENT]")

    return agent


def problems_of(cron, words):
    return [problem for problem in cron.planner("status", "--json")["problems"] if words in problem]


def accept(cron, job):
    (proposal, *_) = cron.planner("plan", "--job", job, "--json")["proposals"]
    cron.planner("reflect", "--accept", proposal["id"])
    return proposal["id"]


def checked_job(cron, name, runs=40, **more):
    """A job with a routine whose one step may write, and which is silent while the state is `well`."""
    cron.scripts(**{name: f'echo "state: $(cat {name})"'})
    write(cron.folder, {name: "well"})
    job = cron.create(f"{name}: look after the widget.", **more)
    assert len(cron.run(job, checker(name))) == 2
    cron.repeat_last(runs - 1)
    return job, accept(cron, job)


def test_nothing_is_pruned_after_a_failed_backup(tried):
    def agent(request):
        seen = seen_in(request)
        if "status: " not in seen:
            return shell("./backup.sh")
        if "status: OK" in seen and "pruned" not in seen:
            return shell("./prune.sh")
        return Reply("[SILENT]" if "status: OK" in seen else "The backup failed.")

    tried.scripts(backup='echo "status: $(cat status)"', prune="echo pruned")
    write(tried.folder, {"status": "OK"})
    job = tried.create("Back up. Only if the status is OK, prune.")
    tried.run(job, agent)
    tried.repeat_last(4)
    accept(tried, job)
    assert (len(tried.run(job, agent)), tried.runs_of("prune")) == (1, 2)
    write(tried.folder, {"status": "FAILED"})
    assert (len(tried.run(job, agent)), tried.answer, tried.runs_of("prune")) == (1, "The backup failed.", 2)
    assert tried.receipts()[0]["reason"].startswith("step s2: the model has dealt with this result 0 times")


@pytest.mark.later
def test_mail_that_a_step_marked_read_is_reported_after_the_provider_was_down(tried, snapshot):
    def agent(request):
        seen = seen_in(request)
        if "inbox:" not in seen:
            return shell("./poll.sh")
        return Reply("Mail from the bank." if "the bank" in seen else "[SILENT]")

    tried.scripts(poll='echo "inbox: $(cat inbox)"; : > inbox')
    write(tried.folder, {"inbox": ""})
    job = tried.create("Poll the mail.")
    tried.run(job, agent)
    tried.repeat_last(39)
    accept(tried, job)
    write(tried.folder, {"inbox": "a letter from the bank"})
    for _ in range(2):
        assert tried.run(job, lambda request: Reply("down", status=400))
    assert tried.runs_of("poll") == 2 and problems_of(tried, "a run failed") == snapshot
    tried.run(job, agent)
    assert tried.answer == "Mail from the bank."
    assert (tried.run(job, agent), tried.answer) == ([], "[SILENT]")
    assert [receipt["outcome"] for receipt in tried.receipts()[:4]] == ["completed"] * 2 + ["unanswered"] * 2


@pytest.mark.later
def test_a_step_that_is_asked_for_again_is_served_once_and_a_missing_tool_can_be_had(tried):
    job, _ = checked_job(tried, "again")
    write(tried.folder, {"again": "on fire"})
    replies = [
        shell(f"bash {tried.folder}/again.sh 2>&1"),
        Reply(calls=(("request_remaining_capabilities", {}),)),
        shell("./again.sh"),
        Reply(ALERT),
    ]
    first, second, third, last = tried.run(job, lambda request: replies.pop(0))
    assert (tried.answer, tried.runs_of("again")) == (ALERT, 3)
    assert json.loads(second["messages"][-1]["content"])["output"] == "state: on fire"
    assert "delegate_task" not in offered(second) and "delegate_task" in offered(third)
    assert third["messages"][-1]["content"] == "All tools are offered from now on."
    assert "planner-step" not in json.dumps(last) and last["messages"][1] == first["messages"][1]

    replies = [shell("sleep 0"), shell("./again.sh"), Reply(ALERT)]
    tried.run(job, lambda request: replies.pop(0))
    assert tried.runs_of("again") == 5


@pytest.mark.later
def test_what_another_plugin_adds_or_blocks_reaches_the_model(tried):
    job, _ = checked_job(tried, "hooked")
    for hook in ("pre_llm_call", "pre_tool_call", "transform_tool_result"):
        write(tried.home, {hook: ""})
        tried.run(job, checker("hooked"))
        (tried.home / hook).unlink()
        assert (hook, tried.answer) == (hook, ALERT)
    assert (tried.run(job, checker("hooked")), tried.runs_of("hooked")) == ([], 4)


def test_a_failed_run_that_hermes_has_since_pruned_does_not_stop_the_routine_for_good(tried):
    job, _ = checked_job(tried, "pruned")
    write(tried.folder, {"pruned": "on fire"})
    for _ in range(2):
        tried.run(job, lambda request: Reply("down", status=400))
    with closing(sqlite3.connect(tried.home / "state.db", timeout=30)) as db, db:
        db.execute("DELETE FROM sessions WHERE id = ?", [tried.receipts()[1]["session"]])
    write(tried.folder, {"pruned": "well"})
    assert [len(tried.run(job, checker("pruned"))) for _ in range(2)] == [2, 0]


def test_a_control_that_disagrees_ends_the_answer_and_tells_the_operator(tried, snapshot):
    job, _ = checked_job(tried, "control", runs=10)
    assert [len(tried.run(job, checker("control"))) for _ in range(4)] == [0] * 4

    def uneasy(request):
        return Reply("Something feels off.") if "state: " in seen_in(request) else shell("./control.sh")

    assert len(tried.run(job, uneasy)) == 2
    assert tried.answer == (
        "Something feels off.\n\nPlanner: in a check of this job's routine, the model spoke where the routine has been "
        "silent. The routine now leaves that case to the model. It handled 4 runs since the check before, and may have "
        "been wrong in some."
    )
    assert problems_of(tried, "job control:") == snapshot
    assert len(tried.run(job, checker("control"))) == 1


def test_the_plain_job_runs_whenever_the_routine_may_not(tried):
    job, routine = checked_job(tried, "plain")

    def calls(**changes):
        if changes:
            tried.cron("update", job_id=job, **changes)
        return len(tried.run(job, checker("plain")))

    assert calls() == 0
    tried.planner("pause")
    paused = tried.run(job, checker("plain"))
    assert len(paused) == 2 and "request_remaining_capabilities" not in offered(paused[0])
    tried.planner("resume")
    assert calls() == 0

    with closing(sqlite3.connect(tried.hermes.data / "routines.db")) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert calls() == 2
    write(tried.folder, {"AGENTS.md": "Report even when all is well."})
    assert calls() == 2
    (tried.folder / "AGENTS.md").unlink()
    assert calls() == 0
    assert calls(prompt="plain: look after the gadget.") == 2
    assert calls(prompt="plain: look after the widget.") == 0

    before = tried.runs_of("plain")
    tried.cron("update", job_id=job, enabled_toolsets=["file"])
    tried.run(job, lambda request: Reply("I have no terminal."))
    assert (tried.runs_of("plain"), tried.receipts()[0]["reason"]) == (
        before,
        "step s1: the session has no terminal tool",
    )
    tried.cron("update", job_id=job, enabled_toolsets=["terminal"])
    tried.planner("reflect", "--remove", routine)
    assert calls() == 2


def test_a_job_that_feeds_another_gets_its_answer_through(tried):
    def reporter(request):
        return Reply("Stock is as it was.") if "state: " in seen_in(request) else shell("./stock.sh")

    tried.scripts(stock="echo state: unchanged")
    job = tried.create("Count the stock.")
    tried.run(job, reporter)
    tried.repeat_last(11)
    accept(tried, job)
    assert tried.run(job, reporter) == []
    (request,) = tried.run(tried.create("Sum it up.", context_from=[job]), lambda request: Reply("Done."))
    assert "Stock is as it was." in seen_in(request)


@pytest.mark.later
def test_behind_the_gate_exactly_the_accepted_steps_run(hermes, model):
    with Scheduler(hermes, model) as cron:
        job, _ = checked_job(cron, "gated", runs=10)
    with Scheduler(hermes, model, write_flag="all") as cron:
        assert (cron.run(job, checker("gated")), cron.runs_of("gated")) == ([], 2)

        write(cron.folder, {"gated": "on fire"})
        replies = [shell("bash gated.sh"), shell("sh gated.sh"), shell("./gated.sh; touch more"), Reply(ALERT)]
        requests = cron.run(job, lambda request: replies.pop(0))
        assert ["WAITING" in request["messages"][-1]["content"] for request in requests[1:]] == [False, False, True]
        assert (cron.runs_of("gated"), (cron.folder / "more").exists()) == (4, False)
        assert cron.answer.startswith(f"{ALERT}\n\nThis job is waiting for your approval")

        cron.scripts(gated="echo changed")
        (request,) = cron.run(job, lambda request: Reply("It is held."))
        assert "WAITING" in seen_in(request) and cron.runs_of("gated") == 4

        cron.planner("demote", "terminal")
        cron.run(job, lambda request: Reply("Nothing ran."))
        assert (cron.runs_of("gated"), cron.receipts()[0]["reason"]) == (4, "step s1: terminal is demoted")


def repeat_last_order(cron, times):
    cron.repeat_last(times, lambda id, number: f"{id}{number}")
    with closing(sqlite3.connect(cron.hermes.data / "queue.db")) as db, db:
        db.row_factory = sqlite3.Row
        order = dict(db.execute("SELECT * FROM orders ORDER BY rowid DESC").fetchone())
        for number in range(times):
            body = json.loads(order["body"])
            body |= {"id": f"{body['id']}{number}", "session": f"{body['session']}{number}"}
            copy = order | {"id": body["id"], "body": json.dumps(body)}
            db.execute(f"INSERT INTO orders VALUES ({','.join('?' * len(copy))})", [*copy.values()])


def trigger_with_a_routine(cron, request, arrives, first, second):
    (cron.folder / "inbox").mkdir()
    trigger = cron.planner("run", request, "--on", "inbox/*.txt", "--cwd", cron.folder, "--json")["id"]
    (held,) = arrives(first)
    cron.planner("queue", "approve", held["id"], "--always")
    arrives(second)
    repeat_last_order(cron, 14)
    accept(cron, trigger)


def test_a_step_that_rewrites_what_arrived_does_not_start_its_trigger_again(hermes, model):
    def arrives(name):
        write(hermes.workspace, {f"inbox/{name}.txt": "An invoice.\n"})
        return cron.planner("watch", "--once", "--json")["orders"]

    model.script = lambda request: Reply("Held.") if "WAITING" in seen_in(request) else checker("stamp")(request)
    cron = Scheduler(hermes, model)
    cron.scripts(stamp="sed -i 's/An invoice/A stamped invoice/' $(grep -l 'An invoice' inbox/*); echo state: well")
    trigger_with_a_routine(cron, "Stamp what arrived.", arrives, "first", "second")
    (order,) = arrives("third")
    assert cron.planner("watch", "--once", "--json")["orders"] == []
    (step,) = (receipt for receipt in hermes.receipts() if receipt["id"] == order["actions"][0]["id"])
    assert step["reason"] == f"the command that receipt {cron.receipts()[0]['id']} trusted"
    assert (order["state"], cron.runs_of("stamp")) == ("completed", 3)
    assert (hermes.workspace / "inbox/third.txt").read_text() == "A stamped invoice.\n"


def test_an_event_stays_due_if_the_provider_is_down_after_the_routines_steps(hermes, model):
    def arrives(text):
        write(hermes.workspace, {"inbox/report.txt": text})
        return cron.planner("watch", "--once", "--json", status=None)["orders"]

    def agent(request):
        return Reply("Held.") if "WAITING" in seen_in(request) else checker("fetch")(request)

    hermes.configure(agent={"api_max_retries": 1})
    model.script, cron = agent, Scheduler(hermes, model)
    cron.scripts(fetch='echo "state: $(cat inbox/*)"; rm inbox/*')
    trigger_with_a_routine(cron, "Check what arrived.", arrives, "well", "well")
    model.script = lambda request: Reply("down", status=400)
    assert [order["state"] for order in arrives("on fire")] == ["failed"]
    assert cron.runs_of("fetch") == 3
    model.script = agent
    assert [order["answer"] for order in cron.planner("watch", "--once", "--json")["orders"]] == [ALERT]
    assert cron.runs_of("fetch") == 3


def test_a_scheduled_order_gets_a_routine_too(hermes, model):
    def agent(request):
        if "1|" not in (seen := seen_in(request)):
            return Reply(calls=(("read_file", {"path": "state"}),))
        return Reply("[SILENT]" if "1|well" in seen else ALERT)

    write(hermes.workspace, {"state": "well"})
    with Scheduler(hermes, model) as cron:
        job = cron.planner("run", "--every", "1h", "--cwd", cron.folder, "Be the keeper of widgets.", "--json")["job"]
        assert len(cron.run(job, agent)) == 2
        repeat_last_order(cron, 9)
        found = cron.planner("reflect", "--json")
        assert (found["recipes"], found["memories"]) == ([], [])  # With either, the model would get the read twice.
        accept(cron, job)
        assert cron.run(job, agent) == []
        write(hermes.workspace, {"state": "on fire"})
        assert len(cron.run(job, agent)) == 1 and ALERT in cron.answer

        # The same request may be a habit of the operator's chats.
        reads = (Call("read_file", {"path": "state"}), Call("read_file", {"path": "widgets"}))
        store_recipe(hermes.home, Recipe(id="r1", request="Be the keeper of widgets.", reads=reads), [])
        write(hermes.workspace, {"widgets": "one sprocket"})
        (woken,) = map(seen_in, cron.run(job, agent))
        assert (woken.count("on fire"), woken.count("one sprocket")) == (1, 1) and ALERT in cron.answer
