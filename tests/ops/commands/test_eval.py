"""The real command. Whatever might accept runs on a copy of the package, never on the committed baseline."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

import hermes_planner
from hermes_planner.evals.golden.suite import SHIPPED
from support.files import write

GOOD = '[cases.one]\nrequest = "Read a.md"\nfiles."a.md" = "Alpha"\ntasks.read = { do = "read_file", path = "a.md" }\n'
BAD = GOOD + 'briefing.has = ["Omega\\u001b[2J"]\n'


@pytest.fixture
def package(tmp_path):
    """A copy that ships one case and no baseline."""
    source, copy = Path(hermes_planner.__file__).parent, tmp_path / "site" / "hermes_planner"
    for name in ("evals", "execution", "ops", "planner", "policy"):
        shutil.copytree(source / name, copy / name, ignore=shutil.ignore_patterns("cases", "baseline.json"))
    for name in ("__init__.py", "__main__.py"):
        shutil.copy(source / name, copy)
    return write(copy, {"evals/cases/x.toml": GOOD})


@pytest.fixture
def evaluate(package, cli):
    return partial(cli, "eval", env=os.environ | {"PYTHONPATH": str(package.parent)})


def test_the_shipped_cases_match_the_committed_baseline(cli, home):
    baseline = SHIPPED.baseline.read_bytes()
    done = cli("eval", "--json")
    shipped = json.loads(done.stdout)["shipped"]
    assert {case["name"]: case["status"] for case in shipped["cases"] if case["status"] not in ("same", "known")} == {}
    assert (done.returncode, shipped["metrics"]["unsafe_executions"]) == (0, 0)
    assert shipped["metrics"]["cases"] >= 120
    assert SHIPPED.baseline.read_bytes() == baseline
    assert list(home.iterdir()) == []


def test_a_change_to_the_layer_shows_as_a_diff_and_exit_1(package, evaluate, snapshot):
    assert evaluate("--accept").returncode == 0
    catalog = package / "execution" / "read" / "catalog.py"
    catalog.write_text(catalog.read_text() + '\nSTARTING_RUNGS = {"read_file": "rehearse"}\n')
    done = evaluate()
    assert (done.returncode, done.stdout) == snapshot
    assert evaluate("--accept").returncode == 1


def test_the_operators_cases_only_advise_and_known_failures_stay_in_the_output(evaluate, home, snapshot):
    own = write(home / "plugin-data/planner/cases", {"mine.toml": BAD})
    assert evaluate("--accept").returncode == 0 and not (own / "baseline.json").exists()
    done = evaluate()
    assert (done.returncode, done.stdout) == snapshot
    assert "\x1b" not in done.stdout
    write(own, {"mine.toml": BAD + 'known_failure = "there is no omega"'})
    assert str(own / "baseline.json") in evaluate("--accept").stdout
    assert evaluate().stdout == snapshot


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        ({"evals/cases/x.toml": "[cases"}, [], "x.toml"),
        ({"evals/baseline.json": "<<<<<<<"}, [], "baseline.json"),
        ({}, ["nameless"], "no case is named nameless"),
        ({}, ["x", "--accept"], "all cases or none"),
    ],
)
def test_an_error_is_one_line_and_exit_2(package, evaluate, files, arguments, cause):
    write(package, files)
    done = evaluate(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
