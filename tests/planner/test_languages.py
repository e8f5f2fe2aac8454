import shutil
import unicodedata
from pathlib import Path

import pytest

from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.suite import SHIPPED
from hermes_planner.execution.evidence.languages import LANGUAGES, rule_strategy
from hermes_planner.planner.errors import PlannerError
from hermes_planner.planner.strategy import EACH_CLAUSE, FIRST, LAST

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
    rules = (*FIRST, *EACH_CLAUSE, *LAST)
    assert [rule.reason for rule in rules if f"| {rule.reason} |" not in MANUAL and f":{rule.id}`" not in MANUAL] == []


@pytest.fixture(scope="module")
def with_spanish(tmp_path_factory):
    folder = shutil.copytree(LANGUAGES, tmp_path_factory.mktemp("languages") / "all")
    (folder / "es.toml").write_text(SPANISH, encoding="utf-8")
    return rule_strategy(folder)


def test_a_new_language_changes_no_plan_in_the_others(plan, with_spanish):
    texts = [
        "no just fix src/utils.py",
        "no, delete data.csv",
        "resume the download of data.csv",
        "plot x y of data.csv",
    ]
    texts += [case.request for case in load_cases(SHIPPED.cases).values()]
    assert [text for text in texts if plan(text, with_spanish) != plan(text)] == []
    assert [task.capability for task in plan(texts[0]).tasks] == ["read_file", "patch"]


@pytest.mark.parametrize(
    "text", ["Resume el readme y después borra data.csv, pero no borres budget.md", "read the readme, y borra data.csv"]
)
def test_each_clause_is_read_in_its_own_language(plan, with_spanish, text):
    tasks = [task for task in plan(text, with_spanish).tasks if task.effect != "think"]
    assert [(task.arguments["path"], task.risks) for task in tasks] == [
        ("README.md", ()),
        ("data.csv", ("destructive",)),
    ]
