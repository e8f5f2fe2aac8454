import pytest

from hermes_planner.evals.golden import suite
from support.files import write


@pytest.fixture
def small_suite(tmp_path, monkeypatch):
    """The real golden suite with one accepted case, which keeps these tests quick. Removing its baseline fails it."""
    small = suite.Suite(tmp_path / "cases", tmp_path / "baseline.json")
    write(small.cases, {"one.toml": '[cases.thanks]\nrequest = "Thanks"\n'})
    suite.run_suite(suite=small).accept()
    monkeypatch.setattr(suite, "SHIPPED", small)
    return small
