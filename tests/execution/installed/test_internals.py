import tomllib
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest

from hermes_planner.execution.installed import internals
from hermes_planner.execution.installed.verdicts import is_silence, objection_to

ROOT = Path(__file__).parents[3]
pytestmark = pytest.mark.later


def test_hermes_has_every_name_of_the_table():
    assert all(private.get() is not None for private in internals.TABLE)


def test_hermes_judges_commands():
    assert objection_to("df -h") is None
    assert [objection_to(command).is_final for command in ("rm -rf build", "shutdown -h now")] == [False, True]


def test_hermes_judges_silence():
    answers = ["[SILENT]", "Nothing new.\n[SILENT]", "NO_REPLY", "The disk is [SILENT] and full.", ""]
    assert [is_silence(answer) for answer in answers] == [True, True, True, False, False]


def test_a_hermes_that_cannot_be_asked_objects_and_is_not_silent(monkeypatch):
    for name in ("detect_hardline", "is_cron_silence"):
        monkeypatch.setattr(internals, name, getattr(internals, name)._replace(places=("tools.approval:gone",)))
    assert objection_to("df -h").is_final and "tools.approval.gone" in objection_to("df -h").text
    assert not is_silence("NO_REPLY")


def test_the_import_contract_names_every_module_of_hermes():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (named,) = [each["forbidden_modules"] for each in contracts if each["name"] == "The core knows no Hermes"]
    files = distribution(packages_distributions()["hermes_cli"][0]).files
    modules = {file.parts[0].removesuffix(".py") for file in files if file.suffix == ".py"}
    assert len(modules) > 10 and modules - {"..", *named} == set()
