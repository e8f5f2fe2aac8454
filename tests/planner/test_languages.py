import shutil
from pathlib import Path

import pytest

from hermes_planner.execution.languages import LANGUAGES, rule_strategy
from hermes_planner.planner.errors import PlannerError
from hermes_planner.planner.rules.note_mentions import NoteMentions
from hermes_planner.planner.rules.notes import NoteRules
from hermes_planner.planner.rules.strategy import CLOSING, EACH_STEP, NAMED_FILES, OPENING

MANUAL = (Path(__file__).parents[2] / "docs" / "planner.md").read_text(encoding="utf-8")


def test_the_manuals_language_file_is_all_that_a_new_language_needs(plan, tmp_path):
    shutil.copytree(LANGUAGES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "es.toml").write_text(MANUAL.split("```toml")[1].split("```")[0], encoding="utf-8")
    text = "Resume app.py y luego borra data.csv, pero no borres budget.md"

    def deleted(strategy):
        return [task.arguments["path"] for task in plan(text, strategy).tasks if "destructive" in task.risks]

    assert (deleted(rule_strategy()), deleted(rule_strategy(tmp_path))) == ([], ["data.csv"])


@pytest.mark.parametrize("text", ["version = ", 'version = 1\nverb_position = "any"\n[verbs]\ndance = "x"'])
def test_a_broken_language_file_is_named_in_the_error(tmp_path, text):
    (tmp_path / "xx.toml").write_text(text)
    with pytest.raises(PlannerError, match=r"xx\.toml is not a language file"):
        rule_strategy(tmp_path)


def test_the_manual_lists_every_rule():
    rules = (*OPENING, *NAMED_FILES, *NoteRules(NoteMentions([])).rules, *EACH_STEP, *CLOSING)
    assert [rule.name for rule in rules if f"| {rule.name} |" not in MANUAL] == []
