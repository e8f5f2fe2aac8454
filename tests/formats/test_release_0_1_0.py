"""A data folder as release 0.1.0 left it, with what its `receipts export` printed. Never edit it to pass a test."""

import json

from hermes_planner.evals.golden.suite import operators_suite, run_suite
from support.files import write

HEAD = "189623b1454d131bbda4f755a618ff80c51210f80f9c4845a68159522ec0ea1b"


def test_the_receipts_read_as_they_did_before_and_after_the_migration(released, planner, agent):
    exported = (released / "export.jsonl").read_text(encoding="utf-8")
    assert planner("receipts", "export") == exported
    assert planner("receipts", "verify", "--json")["head"] == HEAD
    agent.turns(1)
    assert planner("receipts", "--json")[:0:-1] == [json.loads(line) for line in exported.splitlines()]
    assert planner("receipts", "verify", "--head", HEAD, "--json")["entries"] == 24


def test_the_cases_match_their_baseline(released, home):
    report = run_suite(suite=operators_suite(home))
    assert report.passed
    assert {case.name: (case.result.hash == case.baseline.hash, case.result.passed) for case in report.cases} == {
        "mine/edit-reads-first": (True, True),
        "mine/held-already": (True, True),
        "reflected-c8eb4b63/c8eb4b63": (True, False),
    }


def test_the_recipe_plans_its_read_and_can_be_removed(released, planner, workspace):
    def planned():
        plan = planner("plan", "Give me the morning round", "--cwd", workspace, "--json")
        return [task["arguments"] for task in plan["tasks"] if task["rule"] == "recipe r0d8b2fc"]

    recipes = released / "recipes.toml"
    recipes.write_text(recipes.read_text().replace("/tmp/shop", str(write(workspace, {"pulse.txt": "Disk at 41%."}))))
    assert planned() == [{"path": "pulse.txt"}]
    planner("reflect", "--remove", "r0d8b2fc")
    assert planned() == []
