import json

from hermes_planner.evals.rig.model import reads_unless_given
from support.files import write

QUESTION = "check my notes: who serviced the boiler?"


def set_the_scene(hermes, model):
    """The vault lies inside the session's directory, and has never been indexed."""
    vault = hermes.workspace / "my vault"
    write(vault, {"House.md": "## Heating\nThe boiler was serviced by Ana Reyes.", "Cake.md": "Three eggs."})
    hermes.configure_planner(f"deadline_ms = 30000\n[brain]\nvault = {json.dumps(str(vault))}")
    model.script = reads_unless_given("no such file.md", "Ana Reyes")


def test_with_brain_the_first_model_call_has_the_answer(hermes, model):
    set_the_scene(hermes, model)
    assert "It is Ana Reyes" in hermes.run("-z", QUESTION, flags=("SHADOW", "READ", "BRAIN")).stdout
    (request,) = model.requests
    assert "== House.md > Heating" in request["messages"][-1]["content"] and "eggs" not in str(request)
    (receipt,) = hermes.receipts()
    assert receipt["decision"] == "brief" and "Ana" not in str(receipt)
    assert receipt["record"] == {"search_notes": {"briefed": 1}}  # Neither a miss nor read again.


def test_without_brain_no_note_is_read_even_inside_a_root(hermes, model):
    set_the_scene(hermes, model)
    write(hermes.workspace, {"todo.md": "Buy milk"})
    request = f'{QUESTION} Read todo.md, [[House]] and "my vault/House.md". Search all files for "boiler".'
    hermes.run("-z", request, flags=("SHADOW", "READ"))
    sent = b"".join(model.received).decode()
    assert "Buy milk" in sent and "Ana Reyes" not in sent
    assert not (hermes.data / "notes").exists()
    tasks = hermes.receipts()[0]["plan"]["tasks"]
    assert {task["reason"] for task in tasks if "note" in task["capability"]} == {"HERMES_PLANNER_BRAIN is off"}
