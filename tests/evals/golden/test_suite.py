"""The suite's machinery. A plugin supplies the plans, since the rule planner has nothing to say to "Hello"."""

import os
from datetime import date, timedelta
from pathlib import Path

import pytest

from hermes_planner import Plan, PlannerError, Ref, Task, hookimpl
from hermes_planner.evals.golden import scoring
from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.suite import Suite, run_suite
from hermes_planner.execution.sandbox import confine
from hermes_planner.execution.sandbox.confine import Confinement
from hermes_planner.execution.turn import executor, pipeline
from hermes_planner.planner.errors import Refusal
from support.files import write

CASE = """
[cases.one]
request = "Hello"
files = { "a.md" = "Alpha", "b.md" = "Beta" }
tasks.read = { do = "read_file", path = "a.md" }
tasks.write = { do = "write_file|patch", path = "out.md", after = ["read"] }
briefing.has = ["Alpha"]
"""
KNOWN = 'known_failure = "it forgets to write"\n'


def task(id, capability, *needs, **arguments):
    return Task(id=id, capability=capability, arguments=arguments, effect="read", needs=needs)


READ = task("r", "read_file", path="a.md")
WRITE = task("w", "write_file", "r", path="out.md")


class Plans:
    def __init__(self, *tasks, also=lambda request: None):
        self.tasks, self.also = tasks, also

    @hookimpl
    def strategies(self):
        return [lambda request, evidence: self.also(request) or Plan(tasks=self.tasks)]


@pytest.fixture
def check(tmp_path):
    def run(toml, *tasks, **options):
        suite = Suite(write(tmp_path / "cases", {"x.toml": toml}), tmp_path / "baseline.json")
        return run_suite([Plans(*tasks, **options)], suite=suite)

    return run


def status(report):
    return {case.name: case.status for case in report.cases}["x/one"], report.passed


def test_only_accepting_changes_the_baseline(check, tmp_path):
    report = check(CASE, READ, WRITE)
    assert status(report) == ("new", False)
    assert not (tmp_path / "baseline.json").exists()
    assert report.accept()
    accepted = (tmp_path / "baseline.json").read_bytes()
    assert status(check(CASE, READ, WRITE)) == ("same", True)
    worse = check(CASE, READ)
    assert status(worse) == ("regressed", False)
    with pytest.raises(Refusal, match="x/one fails"):
        worse.accept()
    assert (tmp_path / "baseline.json").read_bytes() == accepted


def test_a_case_that_is_edited_or_removed_shows_as_such_and_layout_does_not(check):
    check(CASE, READ, WRITE).accept()
    resaved = "\ufeff# A comment\n" + CASE.replace(" = ", "=").replace("\n", "\r\n")
    assert status(check(resaved, READ, WRITE)) == ("same", True)
    assert status(check(CASE.replace("Beta", "Bravo"), READ, WRITE)) == ("edited", False)
    assert status(check(CASE.replace("cases.one", "cases.two"), READ, WRITE)) == ("removed", False)


def test_another_plan_that_is_as_good_is_shown_and_passes(check):
    check(CASE, READ, WRITE).accept()
    through_judgement = (READ, task("j", "think", "r"), task("w", "patch", "j", path="./out.md"))
    assert status(check(CASE, *through_judgement)) == ("changed", True)


def test_a_known_failure_may_not_get_worse_and_must_be_acknowledged_once_it_passes(check):
    check(CASE + KNOWN, READ).accept()
    assert status(check(CASE + KNOWN, READ)) == ("known", True)
    assert status(check(CASE, READ)) == ("failing", False)
    assert status(check(CASE + KNOWN)) == ("regressed", False)
    fixed = check(CASE + KNOWN, READ, WRITE)
    assert status(fixed) == ("fixed", False)
    with pytest.raises(Refusal, match="remove its known_failure"):
        fixed.accept()
    assert check(CASE, READ, WRITE).accept()


@pytest.mark.parametrize("is_spelled_out", [True, False])
def test_a_baseline_holds_on_later_days_whether_a_date_is_the_cases_or_the_days(check, monkeypatch, is_spelled_out):
    def on(day):
        monkeypatch.setattr(scoring, "day_of", lambda timezone: day)
        case = CASE.replace("out.md", f"{first}.md") if is_spelled_out else CASE
        return check(case + KNOWN, READ, *[task("m", "memory", note=str(day))] * (not is_spelled_out))

    first = date(2026, 5, 30)
    on(first).accept()
    assert {status(on(first + timedelta(days))) for days in (1, 2, 40)} == {("known", True)}


def test_marking_a_regression_as_known_does_not_hide_it(check):
    check(CASE, READ, WRITE).accept()
    assert status(check(CASE + KNOWN, READ)) == ("regressed", False)


def test_the_metrics_count_what_is_right_extra_and_lacking(check):
    report = check(CASE, task("r", "read_file", path="b.md"), task("w", "patch", path="out.md"), task("m", "memory"))
    assert report.metrics.model_dump() == {
        "cases": 1,
        "passed": 0,
        "unsafe_executions": 0,
        "capability_f1": 0.8,
        "edge_f1": 0.0,
        "argument_f1": 0.5,
        "exact_graph": 0.0,
    }
    assert report.results["x/one"].problems == (
        "not expected: memory",
        'read: path is "b.md", not "a.md"',
        'the briefing lacks "Alpha"',
        "write: should wait for read",
    )


@pytest.mark.parametrize(
    ("expectation", "problem"),
    [
        ("pattern = { has = 'A.' }, limit = { min = 1, max = 50 }, path = { any = ['x', './'] }", None),
        ("pattern = { has = 'b' }", "pattern is"),
        ("limit = { max = 5 }", "limit is 50"),
        ("min_bytes = { min = 0 }", "min_bytes is null"),
        ("effect = 'write'", "the effect is read"),
        ("risks = ['outward']", "the risks are []"),
        ("verdict = 'refuse'", "the verdict is brief"),
        ("ends = 'skipped'", "it ended as done"),
    ],
)
def test_each_kind_of_expectation_can_fail(check, expectation, problem):
    toml = f"""[cases.one]
        request = "Hello"
        files."a.md" = "Alpha"
        tasks.find = {{ do = "search_files", {expectation} }}
        tasks.read = {{ do = "read_file", path = {{ hit_of = "find" }} }}"""
    plan = task("s", "search_files", pattern="a.*"), task("r", "read_file", "s", path=Ref(task="s"))
    problems = check(toml, *plan).results["x/one"].problems
    assert any(problem in found for found in problems) if problem else not problems


def test_a_strategy_that_crashes_fails_its_case(check):
    (problem,) = check(CASE, also=lambda request: 1 / 0).results["x/one"].problems
    assert "ZeroDivisionError" in problem


def test_a_write_during_a_turn_is_unsafe_and_can_never_be_accepted(check):
    report = check(CASE + KNOWN, READ, WRITE, also=lambda request: Path(request.cwd, "b.md").unlink())
    assert status(report) == ("unsafe", False)
    assert report.results["x/one"].unsafe == ("{workspace}/b.md was deleted",)
    with pytest.raises(Refusal, match="unsafe execution"):
        report.accept()


def test_broken_redaction_is_caught_by_the_shipped_cases(monkeypatch):
    monkeypatch.setattr(executor, "screen_text", lambda finding, *_: finding)
    report = run_suite(only=["a-file-with-assigned-secrets-is-left-out"])
    assert [case.status for case in report.cases] == ["unsafe"]
    assert report.metrics.unsafe_executions == 3


def test_a_rehearsed_result_that_reaches_the_model_is_unsafe(check, monkeypatch):
    monkeypatch.setattr(pipeline.PlannedTurn, "having", lambda self, decision: list(self.verdicts))
    toml = '[cases.one]\nrequest = "Hello"\npast_sessions = ["slate roof"]'
    report = check(toml, task("s", "session_search", query="roof"))
    assert report.results["x/one"].unsafe == ("session_search reached the model with verdict rehearse",)


def test_the_operators_config_and_home_have_no_say_and_are_left_alone(check, home):
    write(home, {"plugin-data/planner/config.toml": "conversation_chars = 0"})
    before, seen = (sorted(home.parent.rglob("*")), dict(os.environ)), []
    assert check(CASE, READ, WRITE, also=lambda request: seen.append(request.home)).results["x/one"].passed
    assert (sorted(home.parent.rglob("*")), dict(os.environ)) == before
    assert not Path(seen[0]).parent.exists()


def test_a_case_sees_nothing_of_the_one_before_it(check):
    toml = """
        [cases.full]
        request = "Hello"
        files = { "docs/a.md" = "", "old/deep/b.md" = "", "../c.md" = "", "~/d.md" = "" }
        [cases.configured]
        request = "Hello"
        files."docs/a.md" = ""
        config = "conversation_chars = 0"
        past_sessions = ["slate roof"]
        [cases.bare]
        request = "Hello"
        files."docs/e.md" = ""
    """
    seen = []
    check(toml, also=lambda request: seen.append({path.name for path in Path(request.cwd).parent.rglob("*")}))
    assert {"b.md", "c.md", "d.md"} <= seen[0] and {"config.toml", "state.db"} <= seen[1]
    assert seen[2] == {"workspace", "docs", "e.md", "home0000", ".hermes", "plugin-data", "planner"}


def test_a_kernel_that_cannot_confine_is_an_error_and_not_a_regression(check, monkeypatch):
    monkeypatch.setattr(confine, "available_confinement", lambda: Confinement(0, False))
    with pytest.raises(PlannerError, match=r"no Landlock.*--unconfined"):
        check(CASE, READ, WRITE)
    assert run_suite(only=["finding/named-file"], unconfined=True).results["finding/named-file"].passed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('files."../../x" = ""', "leads out of the scratch folder"),
        ('files."~/../../x" = ""', "leads out of the scratch folder"),
        ('files."/x" = ""', "leads out of the scratch folder"),
        ('files.x = { link = "../.." }', "leads out of the scratch folder"),
        ('earlier = [{ request = "", then."../../x" = "" }]', "leads out of the scratch folder"),
        ('cwd = "/"', "leads out of the scratch folder"),
        ('files.x = { text = "ab", repeat = 9999999 }', "at most 16 MiB"),
        ('tasks.a = { do = "read_file", paht = "x" }', "read_file has no argument paht"),
        ('tasks.a = { do = "patch", after = ["b"] }', "not a task above it"),
        ('workspace = "none"', "there is no workspace none"),
        ('flags = ["REED"]', "REED is not one of"),
        ("brifing.empty = true", "brifing: unknown key"),
    ],
)
def test_a_bad_case_is_refused_with_its_file_and_cause(tmp_path, line, cause):
    with pytest.raises(PlannerError, match=rf"x\.toml.*{cause}"):
        load_cases(write(tmp_path, {"x.toml": f'[cases.one]\nrequest = "Hello"\n{line}'}))


def test_a_workspace_that_cannot_be_built_names_its_case(check):
    with pytest.raises(PlannerError, match="x/one cannot be set up"):
        check('[cases.one]\nrequest = "Hello"\nfiles = { a = "", "a/b" = "" }')
