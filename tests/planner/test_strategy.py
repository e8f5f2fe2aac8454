from dataclasses import replace

from hermes_planner import Layer
from hermes_planner.execution.evidence.languages import rule_strategy
from hermes_planner.planner import strategy
from hermes_planner.planner.language.note_mentions import NoteMentions
from hermes_planner.planner.prefetch.notes import NoteRules

RULES = (
    *strategy.OPENING,
    *strategy.NAMED_FILES,
    *NoteRules(NoteMentions([])).rules,
    *strategy.EACH_STEP,
    *strategy.CLOSING,
    strategy.files.by_its_words,
)


def test_rule_ids_are_stored_and_so_never_change(snapshot):
    assert sorted({rule.id for rule in RULES}) == snapshot


def test_a_demotion_outlives_a_rewording_of_the_rule(home, workspace, monkeypatch, planner):
    rules = rule_strategy()  # It is built once for the process.
    monkeypatch.setattr(rules, "_closing", [replace(rule, reason="other words") for rule in rules._closing])
    (workspace / "budget.md").write_text("ceiling: 40")

    def listing():
        with Layer() as layer:
            tasks = layer.plan("Read budget.md in the workspace", cwd=workspace)["tasks"]
        return [(task["rule"], task["rule_id"], task["verdict"]) for task in tasks if task["capability"] != "read_file"]

    assert listing() == [("other words", "lay-of-the-land", "rehearse")]
    planner("demote", "search_files:lay-of-the-land")
    assert listing() == [("other words", "lay-of-the-land", "shadow")]
