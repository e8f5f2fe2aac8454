"""One approval for a whole work order, and its undo, through the real commands and the real Hermes."""

import sys

from hermes_planner.execution.orders.orders import Orders
from hermes_planner.execution.write import notices
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.ops.terminal import person
from support.gate import RESUMED, WRITE, decided, shell, writes
from support.project import CHECK, LOOK, THE_REST, TWO_EDITS, make_project, state


def test_a_bug_is_fixed_with_one_approval_and_one_command_takes_it_back(stage, planner, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(stage.hermes.home))
    here = make_project(stage.workspace)
    before = state(here)
    further = [writes("../outside.md"), writes(".git/hooks/pre-commit"), shell("git push"), shell("cat .env")]
    stage.on(RESUMED, *THE_REST, further)
    shown = stage.cli("run", stage.prompt(LOOK, [*TWO_EDITS, CHECK], words="Edit cart.py. This is"), flags=WRITE).stdout
    first, _, check = planner("queue", "--json")
    assert "?? untracked.txt" in stage.results()[0] and state(here) == before
    for part in (
        "Planned: edit cart.py",
        "+    return a + b",
        "+RATE = 5",
        f"{sys.executable} -B check.py",
        "--workspace",
    ):
        assert part in shown

    approved = stage.json("queue", "approve", first["id"], "--workspace")
    assert [action["state"] for action in (approved, *approved["others"])] == ["done", "done", "failed"]
    assert "wrong rate" in stage.last_heard() and "passed" in stage.results()[1]
    held = WriteQueue(stage.hermes.home).waiting()
    assert sorted(((action.call.tool, action.call.arguments) for action in held), key=str) == sorted(further, key=str)
    receipt = stage.receipt(check["id"])
    assert (receipt["rung"], receipt["confined"], receipt["approval"]) == ("trust", True, approved["task"]["id"])
    assert receipt["decided_by"].startswith("operator")
    assert {stage.receipt(action.id)["rung"] for action in held} == {"propose"}

    # A reason gives the model something to answer. Without one, the order would end.
    queue, orders = WriteQueue(stage.hermes.home), Orders(stage.hermes.home, person)
    for action in held:
        assert not orders.can_resume(queue.orders.find(first["order"]))
        decided(queue, action, "deny", "keep it local")
    assert orders.can_resume(queue.orders.find(first["order"])) and "keep it local" in notices.news(
        queue.news(first["order"])
    )

    assert "-RATE = 7\n  | +RATE = 0" in planner("undo", first["id"]) and state(here) != before
    undone = planner("undo", first["id"], "--apply", "--json")
    assert state(here) == before and stage.receipt(undone["receipt"])["actor"].startswith("operator")
    assert stage.receipt(approved["task"]["id"])["outcome"] == "completed"
    planner("undo", undone["receipt"], "--apply")
    assert (here / "tax.py").read_text() == "RATE = 7\n" and not (here / "untracked.txt").exists()
