import unicodedata
from pathlib import Path

import pytest

from hermes_planner.execution.languages import rule_strategy
from hermes_planner.planner.errors import PlannerError
from hermes_planner.planner.rules.note_mentions import NoteMentions
from hermes_planner.planner.rules.notes import NoteRules
from hermes_planner.planner.rules.strategy import CLOSING, EACH_STEP, NAMED_FILES, OPENING

MANUAL = (Path(__file__).parents[2] / "docs" / "planner.md").read_text(encoding="utf-8")
SPANISH = MANUAL.split("```toml")[1].split("```")[0]
SAVED = {
    "as in the manual": SPANISH,
    "decomposed": unicodedata.normalize("NFD", SPANISH),
    "by Windows": "\ufeff" + SPANISH.replace("\n", "\r\n"),
    "with wide commas": SPANISH.replace(", ", "，"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_the_manuals_language_file_is_all_that_a_new_language_needs(plan, tmp_path, saved):
    (tmp_path / "es.toml").write_bytes(SAVED[saved].encode())
    text = "Resume app.py y después borra data.csv, pero no borres budget.md"

    def deleted(strategy):
        return [task.arguments["path"] for task in plan(text, strategy).tasks if "destructive" in task.risks]

    assert (deleted(rule_strategy()), deleted(rule_strategy(tmp_path))) == ([], ["data.csv"])


def test_a_term_is_not_found_inside_a_word_with_an_accent(plan):
    assert plan("who is Rénews?").tasks == ()


@pytest.mark.parametrize(
    "text",
    ["version = ", SPANISH + 'dance = "x"', SPANISH + '[notes]\nasked = "mis {notas}"'],
    ids=["syntax", "unknown key", "unknown part"],
)
def test_a_broken_language_file_is_named_in_the_error(tmp_path, text):
    (tmp_path / "xx.toml").write_text(text, encoding="utf-8")
    with pytest.raises(PlannerError, match=r"xx\.toml: .*; correct"):
        rule_strategy(tmp_path)


def test_the_manual_lists_every_rule():
    rules = (*OPENING, *NAMED_FILES, *NoteRules(NoteMentions([])).rules, *EACH_STEP, *CLOSING)
    assert [rule.name for rule in rules if f"| {rule.name} |" not in MANUAL] == []
