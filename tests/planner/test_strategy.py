from dataclasses import replace

from hermes_planner import Layer
from hermes_planner.planner import strategy

RULES = (*strategy.FIRST, *strategy.EACH_CLAUSE, *strategy.LAST)


def test_rule_ids_are_stored_and_so_never_change(snapshot):
    assert sorted({rule.id for rule in RULES}) == snapshot


def test_a_demotion_outlives_a_rewording_of_the_rule(home, workspace, monkeypatch, planner):
    monkeypatch.setattr(strategy, "LAST", [replace(rule, reason="other words") for rule in strategy.LAST])
    (workspace / "budget.md").write_text("ceiling: 40")

    def listing():
        with Layer() as layer:
            tasks = layer.plan("Read budget.md in the workspace", cwd=workspace)["tasks"]
        return [(task["rule"], task["rule_id"], task["verdict"]) for task in tasks if task["capability"] != "read_file"]

    assert listing() == [("other words", "lay-of-the-land", "rehearse")]
    planner("demote", "search_files:lay-of-the-land")
    assert listing() == [("other words", "lay-of-the-land", "shadow")]
