import json

import pytest

from benchmarks.reflection import reading
from hermes_planner.evals.golden.suite import Suite, operators_suite, run_suite
from hermes_planner.evals.rig.model import reads_unless_given
from hermes_planner.ops.proposals import habits
from hermes_planner.planner.errors import Refusal
from support.files import write
from support.surfaces import READ
from support.tui import TuiGateway
from support.waiting import until

ASK = "Good morning"
A, B = "ops/a.txt", "ops/b.txt"


def suite_where_nothing_is_read_for(request, folder):
    write(folder, {"talk.toml": f'[cases.quiet]\nrequest = "{request}"\nfiles = {{ "{A}" = "x" }}\n'})
    suite = Suite(folder, folder / "baseline.json")
    run_suite(suite=suite).accept()
    return suite


def fates(past):
    return [(receipt["capability"], receipt["decision"], receipt["outcome"]) for receipt in reversed(past.receipts())]


def test_an_accepted_recipe_saves_a_model_call_in_a_running_hermes(hermes, model, cli):
    write(hermes.workspace, {"ops/pulse.txt": "There are 41 widgets."})
    model.script = reads_unless_given("ops/pulse.txt", "41 widgets")
    hermes.configure_planner("deadline_ms = 30000")

    def model_calls(request="could you tell me how the server is doing today"):
        before = len(model.received)
        assert gateway.ask(gateway.open_session(hermes.workspace), request) == "It is 41 widgets."
        return len(model.received) - before

    def command(*arguments):
        result = cli(*arguments, "--json", env=hermes.environment())
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    with TuiGateway(hermes, READ) as gateway:
        assert [model_calls("How's the server doing?") for _ in range(5)] == [2] * 5
        until(lambda: [receipt["outcome"] for receipt in hermes.receipts()] == ["completed"] * 5)
        (recipe,) = command("reflect")["recipes"]
        assert (recipe["turns"], recipe["support"], recipe["precision"]) == (5, 5, 1)
        assert command("status")["parts"]["habits"]["waiting"] == 1
        assert command("reflect", "--accept", "all")["accepted"] == [recipe["id"]]
        assert model_calls() == 1
        command("reflect", "--remove", recipe["id"])
        assert model_calls() == 2


def test_accepting_leaves_a_private_versioned_file_and_a_receipt_with_the_evidence(past, tmp_path, snapshot):
    past.add(ASK, reading(A), times=5, source="telegram")
    (proposal,) = past.recipes()
    suite = suite_where_nothing_is_read_for("Hi", tmp_path)
    ((_, file, notes),) = habits.Habits(past.home, past.file, suite).accept([proposal["id"]])
    assert "version = 1" in file.read_text() and file.stat().st_mode & 0o077 == 0
    assert notes == snapshot
    learned, check = past.receipts()[0]["evidence"]
    assert (learned["support"], learned["precision"], check["passed"], check["cases"]) == (5, 1, True, 1)
    assert past.run("reflect", past.file, "--accept", proposal["id"])[0] == 2
    assert past.run("reflect", "--remove", proposal["id"])[0] == 0
    assert fates(past) == [("recipe", "accept", "completed"), ("recipe", "remove", "completed")]
    assert past.from_recipes(ASK) == {}


def test_a_recipe_that_breaks_a_golden_case_is_refused(past, tmp_path):
    past.add(ASK, reading(A), times=5)
    suite = suite_where_nothing_is_read_for(ASK, tmp_path / "cases")
    with pytest.raises(Refusal, match=r"talk/quiet \(regressed\)"):
        list(habits.Habits(past.home, past.file, suite).accept([past.recipes()[0]["id"]]))
    assert (past.from_recipes(ASK), fates(past)) == ({}, [("recipe", "refuse", "refused")])


def test_an_id_names_exactly_what_was_shown(past, snapshot):
    past.add(ASK, reading(A), times=5)
    (shown,) = past.recipes()
    past.add(ASK, reading(A, B), times=15)
    status, _, complaint = past.run("reflect", past.file, "--accept", shown["id"])
    assert (status, past.from_recipes(ASK)) == (2, {}) and complaint.replace(shown["id"], "ID") == snapshot
    assert past.run("reflect", "--remove", "../config")[0] == 2


def test_no_receipt_means_no_recipe(past):
    past.add(ASK, reading(A), times=5)
    (proposal,) = past.reflection().recipes
    write(past.folder, {"receipts.db": "not a database, and long enough to be taken for one" * 9})
    with pytest.raises(Exception, match=r"receipts\.db"):
        habits.store_recipe(past.home, proposal.recipe, [])
    assert not (past.folder / "recipes.toml").exists()


def test_a_full_book_takes_no_more(past, monkeypatch):
    monkeypatch.setattr(habits, "MAX_RECIPES", 1)
    past.add(ASK, reading(A), times=6)
    past.add("Good night", reading(B), times=5)
    with pytest.raises(Refusal, match="full"):
        past.store_all()
    assert (past.from_recipes(ASK), past.from_recipes("Good night")) == ({A: "brief"}, {})


def test_a_miss_becomes_a_golden_case_with_names_and_no_contents(past):
    past.add("Any trouble overnight?", [*reading(B), ("terminal", {"command": "ls ops"})], reading(A), times=2)
    past.add(f"Summarise {A}", reading(A))
    past.add_conversation(("Hello", []), ("And the other one?", [reading(B)]))
    (case,) = past.proposed()["cases"]
    assert (case["request"], case["turns"]) == ("Any trouble overnight?", 2)
    assert [read["arguments"]["path"] for read in case["reads"]] == [B, "ops"]

    assert past.run("reflect", past.file, "--accept", case["id"])[0] == 0
    report = run_suite(suite=operators_suite(past.home))
    (result,) = report.results.values()
    assert any(B in problem for problem in result.problems) and report.accept()
    assert "No alerts" not in habits.case_file(past.home, case["id"]).read_text()
    assert past.proposed()["cases"] == []

    assert past.run("reflect", "--remove", case["id"])[0] == 0
    assert fates(past) == [("golden_case", "accept", "completed"), ("golden_case", "remove", "completed")]
    assert past.proposed()["cases"] == [case]
