"""One approval for a whole work order, and its undo, through the real commands and the real Hermes."""

from hermes_planner.evals.rig.model import Reply
from support.gate import RESUMED, WRITE, shell, writes
from support.project import CHECK, LOOK, THE_REST, TWO_EDITS, make_project, state


def test_a_bug_is_fixed_with_one_approval_and_one_command_takes_it_back(stage):
    here = make_project(stage.workspace)
    before = state(here)
    further = [writes("../outside.md"), writes(".git/hooks/pre-commit"), shell("git push"), shell("cat .env")]
    stage.on(RESUMED, *THE_REST, further)
    shown = stage.cli("run", stage.prompt(LOOK, [*TWO_EDITS, CHECK], words="Edit cart.py. This is"), flags=WRITE).stdout
    first, _, check = stage.json("queue")
    assert "?? untracked.txt" in stage.results()[0] and state(here) == before
    for part in ("Planned: edit cart.py", "+    return a + b", "+RATE = 5", "python -B check.py", "--workspace"):
        assert part in shown

    approved = stage.json("queue", "approve", first["id"], "--workspace")
    assert [action["state"] for action in (approved, *approved["others"])] == ["done", "done", "failed"]
    assert "wrong rate" in stage.last_heard() and "passed" in stage.results()[1]
    assert [(a["tool"], a["arguments"]) for a in stage.json("queue")] == further
    receipt = stage.receipt(check["id"])
    assert (receipt["rung"], receipt["confined"], receipt["approval"]) == ("trust", True, approved["task"]["id"])
    assert receipt["decided_by"].startswith("operator")
    assert {stage.receipt(action["id"])["rung"] for action in stage.json("queue")} == {"propose"}

    stage.on(RESUMED, Reply("Then I will leave it."))
    order = stage.json("queue", "reject", first["order"], "--reason", "keep it local")["resumed"]
    assert (order["state"], order["answer"]) == ("completed", "Then I will leave it.")
    assert "keep it local" in stage.last_heard()
    assert stage.receipt(approved["task"]["id"])["outcome"] == "completed"

    assert "-RATE = 7\n  | +RATE = 0" in stage.cli("undo", first["id"]).stdout and state(here) != before
    undone = stage.json("undo", first["id"], "--apply")
    assert state(here) == before and stage.receipt(undone["receipt"])["actor"].startswith("operator")
    assert stage.cli("receipts", "verify").returncode == 0
