import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import certifi
import pytest
from hypothesis import settings

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.cli import main
from support.agent import Agent
from support.files import write
from support.gate import Live, Stage
from support.surfaces import ANSWER
from support.tui import TuiGateway

# A change passes or fails by itself, and not by the draw. `--hypothesis-profile default` draws new examples.
settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"hermes", "stage", "live", "tried"} & set(item.fixturenames):
            item.add_marker("hermes")
    # The files that start Hermes or a benchmark go first, so that the short ones fill the workers' last minutes.
    slow = {item.path for item in items if item.get_closest_marker("hermes") or item.path.stem == "test_benchmarks"}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def quicker_hermes(tmp_path_factory):
    """A third of a short run goes on collecting garbage, at exit too, and on certificates. No test speaks TLS."""
    less_collecting = "import atexit, gc\ngc.set_threshold(200_000)\natexit.register(gc.freeze)\n"
    site = write(tmp_path_factory.mktemp("site"), {"sitecustomize.py": less_collecting})
    bundle = Path(certifi.where()).read_text(encoding="utf-8")
    (site / "few.pem").write_text(bundle[: bundle.index("-----END CERTIFICATE-----\n", 5_000) + 26], encoding="utf-8")
    # The MCP SDK is an extra of Hermes's, and slow to import. A Hermes with no server goes without it.
    no_mcp = write(site / "no_mcp", {"mcp.py": "raise ModuleNotFoundError(name='mcp')\n"})
    plain = ScratchHermes.environment

    def quicker(hermes, *flags):
        has_servers = any(b"mcp_servers" in path.read_bytes() for path in hermes.home.glob("config.yaml"))
        path = str(site) if has_servers else f"{site}{os.pathsep}{no_mcp}"
        return {"PYTHONPATH": path, "SSL_CERT_FILE": str(site / "few.pem")} | plain(hermes, *flags)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScratchHermes, "environment", quicker)
        yield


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


@pytest.fixture
def folder(home):
    return data_folder(home)


@pytest.fixture
def store(folder):
    return ReceiptStore(folder)


@pytest.fixture
def agent(folder, workspace):
    write(workspace, {"budget.md": f"The ceiling is {ANSWER}.\n"})
    return Agent(folder, workspace)


@pytest.fixture
def planner(capsys):
    """The command, in this process. Returns its JSON if asked for that, else all that it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments)]) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return run


@pytest.fixture
def shown(planner, home, tmp_path):
    """As `planner`, for a snapshot: the scratch folders go by fixed names."""

    def run(*arguments, **options):
        return planner(*arguments, **options).replace(str(home.parent), "~").replace(str(tmp_path), "TMP")

    return run


@pytest.fixture
def released(folder):
    """A data folder that release 0.1.0 wrote. Its ids and times are fixed, which also suits a snapshot."""
    return shutil.copytree(Path(__file__).parent / "formats" / "release_0_1_0", folder)


@pytest.fixture
def stage(tmp_path, model):
    return Stage(tmp_path, model)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    with ScriptedModel() as model:
        live = Live(tmp_path_factory.mktemp("live"), model).gate_all()
        live.hermes.configure(approvals={"mode": "off"}, compression={"enabled": False})
        program = '#!/bin/sh\n[ "$1" = --help ] && echo --acp || touch "$0.ran"\n'
        copilot = write(live.hermes.user_home, {"copilot": program}) / "copilot"
        copilot.chmod(0o755)
        # The proxy keeps that provider's look-ups on loopback.
        live.hermes.extra_environment |= {
            "HERMES_COPILOT_ACP_COMMAND": str(copilot),
            "HTTPS_PROXY": model.url.removesuffix("/v1"),
            "NO_PROXY": "127.0.0.1",
        }
        with TuiGateway(live.hermes, ("SHADOW", "READ")) as gateway:
            live.start(gateway)
            yield live
