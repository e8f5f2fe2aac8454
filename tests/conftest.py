import os
import subprocess
import sys

import pytest

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes


def pytest_collection_modifyitems(items):
    for item in items:
        if "hermes" in item.fixturenames:
            item.add_marker("hermes")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Hermes's home, inside a scratch user's home, with no flag set."""
    user = tmp_path_factory.mktemp("user")
    (user / ".hermes").mkdir()
    for name in [name for name in os.environ if name.startswith(("HERMES_", "TERMINAL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("HERMES_HOME", str(user / ".hermes"))
    return user / ".hermes"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def cli(workspace):
    """Runs the real command in the workspace. Pass `env=hermes.environment()` to aim it at that Hermes."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "hermes_planner", *map(str, arguments)]
        options = {"cwd": workspace, "capture_output": True, "encoding": "utf-8", "timeout": 120} | options
        return subprocess.run(command, **options)

    return run


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def hermes(tmp_path, model):
    return ScratchHermes(tmp_path / "hermes", model.url)
