"""The gate and orders on a stand-in for the releases after 0.19.0."""

from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.ops.orders.requests import HermesRequest, response
from hermes_planner.policy.authority.trust import WriteRung
from hermes_planner.policy.authority.writes import usual_risk
from support.files import write
from support.gate import RESUMED, WRITE, shell, writes
from support.later_hermes import make_later

MAIN = "from hermes_planner.ops.cli import main\nsys.exit(main())"


def test_an_order_is_carried_through_from_a_bare_python(stage):
    python = make_later(stage.hermes, bare=True)
    stage.command = lambda *arguments: [*python.command(MAIN), *map(str, arguments)]
    script = ("execute_code", {"code": f"open('{stage.workspace}/ran.txt', 'a').write('x')"})
    todo = ("todo", {"todos": [{"id": "1", "content": "Plan it", "status": "pending"}]})
    asks = ("clarify", {"question": "Which colour?", "choices": ["red", "blue"]})
    stage.on(RESUMED, script)
    stage.json("run", stage.prompt(todo, [writes("made.md"), script], asks), flags=WRITE)
    made, code, question = stage.json("queue")
    assert [made["tool"], code["tool"], question["tool"]] == ["write_file", "execute_code", "clarify"]
    stage.json("queue", "approve", made["id"])
    stage.json("queue", "approve", question["id"], "--answer", "2")
    # The grant gets the script past the middleware and the hook, and then Hermes asks about it by a request.
    assert stage.json("queue", "approve", code["id"])["resumed"]["state"] == "waiting"
    (asked,) = stage.json("queue")
    assert "Hermes itself asks" in asked["warning"]
    order = stage.json("queue", "approve", asked["id"])["resumed"]
    assert (order["state"], order["declined"]) == ("completed", [])
    assert stage.files() == {"made.md": "new\n", "ran.txt": "x"}


def test_trust_and_a_demotion_hold_with_the_hook_inside_the_middleware(stage):
    make_later(stage.gate_all().hermes)
    rungs = WriteQueue(stage.hermes.home).rungs
    rungs.set("write_file", WriteRung(rung="trust", paths=(str(stage.workspace),), expires=2e9, receipt="r"))
    rungs.set("process", WriteRung(rung="propose"))
    stage.hermes.run("-z", stage.prompt(writes("trusted.md"), shell("touch no"), ("process", {"action": "list"})))
    _, held, proposed = stage.results()
    assert "WAITING" in held and "process_manage is at rung propose" in proposed
    assert stage.files() == {"trusted.md": "new\n"}
    assert [r["outcome"] for r in stage.hermes.receipts() if r["capability"] == "write_file"] == ["done"]
    assert usual_risk("process_manage") == usual_risk("cronjob_manage") == "code"


def test_in_a_plugin_host_every_write_is_refused_with_the_cause(stage):
    make_later(stage.gate_all().hermes)
    write(stage.workspace, {"notes.md": "4,200\n"})
    stage.hermes.configure(plugins={"enabled": ["planner"], "isolation": "host"})
    stage.hermes.run("-z", stage.prompt(writes("made.md"), ("read_file", {"path": "notes.md"})))
    refused, read = stage.results()
    assert "plugins.isolation" in refused and "4,200" in read and "made.md" not in stage.files()
    order = stage.json("run", stage.prompt(writes("made.md")), flags=WRITE, status=1)
    assert order["state"] == "refused" and "plugins.isolation" in order["reason"]


def test_several_questions_at_once_are_each_put_and_answered_under_their_ids():
    payload = {
        "questions": [{"qid": "a", "question": "Colour?", "choices": ["red"]}, {"qid": "b", "question": "Size?"}]
    }
    requests = HermesRequest.read("clarify.request", payload)
    assert [request.text for request in requests] == ["Colour?\n  1. red", "Size?"]
    assert response(payload, requests, ["red", "L"]) == {"answers": {"a": "red", "b": "L"}}
