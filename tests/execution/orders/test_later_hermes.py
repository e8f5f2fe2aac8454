"""What the releases after 0.19.0 changed for the gate and for orders."""

import pytest

from hermes_planner.execution.installed.bypass import IN_A_HOST
from hermes_planner.execution.orders.requests import HermesRequest, response
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.policy.authority.trust import WriteRung
from hermes_planner.policy.authority.writes import usual_risk
from support.bare_python import BarePython
from support.files import write
from support.gate import RESUMED, WRITE, shell, writes
from support.releases import PROCESS, TODO, clarify, later_only

MAIN = "from hermes_planner.ops.cli import main\nsys.exit(main())"


@pytest.mark.later
def test_an_order_is_carried_through_from_a_bare_python(stage):
    python = BarePython(stage.hermes.user_home / ".bare")
    python.adopt(stage.hermes)
    write(stage.workspace, {"made.md": "old\n"})
    stage.command = lambda *arguments: [*python.command(MAIN), *map(str, arguments)]
    script = ("execute_code", {"code": f"open('{stage.workspace}/ran.txt', 'a').write('x')"})
    asks = clarify("Which colour?", "red", "blue")
    stage.on(RESUMED, script)
    stage.json("run", stage.prompt(TODO, [writes("made.md"), script], asks), flags=WRITE)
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


@pytest.mark.later
def test_trust_and_a_demotion_hold_whatever_the_tools_are_called(stage, whole):
    stage.gate_all()
    rungs = WriteQueue(stage.hermes.home).rungs
    rungs.set("write_file", WriteRung(rung="trust", paths=(str(stage.workspace),), expires=2e9, receipt="r"))
    rungs.set("process", WriteRung(rung="propose"))
    stage.hermes.run("-z", stage.prompt(writes("trusted.md"), shell("touch no"), PROCESS))
    _, held, proposed = stage.results()
    whole(held)
    whole(proposed.replace("process_manage", "process"))
    assert stage.files() == {"trusted.md": "new\n"}
    assert [r["outcome"] for r in stage.hermes.receipts() if r["capability"] == "write_file"] == ["done"]
    assert usual_risk("process_manage") == usual_risk("cronjob_manage") == "code"


@later_only
def test_in_a_plugin_host_every_write_is_refused_with_the_cause(stage):
    stage.gate_all()
    write(stage.workspace, {"notes.md": "4,200\n"})
    stage.hermes.configure(plugins={"enabled": ["planner"], "isolation": "host"})
    stage.hermes.run("-z", stage.prompt(writes("made.md"), ("read_file", {"path": "notes.md"})))
    refused, read = stage.results()
    assert IN_A_HOST in refused and "4,200" in read and "made.md" not in stage.files()
    order = stage.json("run", stage.prompt(writes("made.md")), flags=WRITE, status=1)
    assert order["state"] == "refused" and IN_A_HOST in order["reason"]


def test_several_questions_at_once_are_each_put_and_answered_under_their_ids():
    payload = {
        "questions": [{"qid": "a", "question": "Colour?", "choices": ["red"]}, {"qid": "b", "question": "Size?"}]
    }
    requests = HermesRequest.read("clarify.request", payload)
    assert [request.text for request in requests] == ["Colour?\n  1. red", "Size?"]
    assert response(payload, requests, ["red", "L"]) == {"answers": {"a": "red", "b": "L"}}
