"""Each route installs a copy of the working tree into an environment that lacks this checkout's editable install."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from hermes_planner.execution.installed.installation import missing_dependencies, requirements
from hermes_planner.ops.commands.mcp import PROXY_EXTRA
from support.surfaces import ANSWER, READ, one_shot, set_the_scene

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def call(*command, **options):
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture
def repository(tmp_path):
    copy = tmp_path / "hermes-planner"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "venv")
    shutil.copytree(ROOT, copy, ignore=litter)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "A copy"]):
        call(*git, *step)
    return copy


def give_own_environment(hermes, folder, without=()):
    """A venv that links to Hermes and every package here but ours."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in package.name for name in ("hermes_planner", "__pycache__", *without)):
            (site / package.name).symlink_to(package)
    script = folder / "bin" / "hermes"
    script.write_text(f"#!{folder}/bin/python\nfrom hermes_cli.main import main\nmain()\n")
    script.chmod(0o755)
    hermes.executable = str(script)
    hermes.configure(plugins={"enabled": []})
    return folder / "bin" / "python"


def pip(*arguments, python=sys.executable):
    # The build uses this environment's setuptools, so that no test needs a package index.
    return call(python, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "--no-index")


def assert_a_call_is_saved(hermes, model):
    set_the_scene(hermes, model)
    assert ANSWER in one_shot(hermes, READ)
    assert len(model.received) == 1


def test_the_wheel_lacks_no_file_of_the_package(repository, tmp_path):
    parts = ("planner", "policy", "execution", "evals", "ops")
    files = [*repository.glob("*.py"), *(path for part in parts for path in (repository / part).rglob("*.*"))]
    expected = {f"hermes_planner/{path.relative_to(repository)}" for path in files}
    pip("wheel", repository, "--wheel-dir", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == expected | {"hermes_planner/plugin.yaml", "hermes_planner/py.typed"}


def test_it_works_from_pip_and_git(hermes, model, repository, tmp_path):
    python = give_own_environment(hermes, tmp_path / "venv")
    pip("install", f"git+file://{repository}", python=python)
    hermes.run("plugins", "enable", "planner", "--no-allow-tool-override")
    assert_a_call_is_saved(hermes, model)
    assert "brief" in call(python.with_name("hermes-planner"), "receipts", env=hermes.environment(), cwd=tmp_path)


def test_it_works_from_hermes_own_installer(hermes, model, repository, tmp_path):
    give_own_environment(hermes, tmp_path / "venv")
    hermes.run("plugins", "install", f"file://{repository}", "--enable")
    assert_a_call_is_saved(hermes, model)
    assert "OK" in hermes.run("planner", "doctor").stdout


def test_without_its_dependencies_it_says_what_to_run_and_stays_off(hermes, model, repository, tmp_path):
    python = give_own_environment(hermes, tmp_path / "venv", without=("pluggy", "py_landlock"))
    hermes.run("plugins", "install", f"file://{repository}", "--enable")
    set_the_scene(hermes, model)
    assert ANSWER in hermes.run("chat", "-Q", "-q", "What is the ceiling in budget.md?", flags=READ).stdout
    assert (len(model.received), hermes.receipts()) == (2, [])
    remedy = f"{python} -m pip install 'pluggy>=1.5,<2' 'py-landlock>=0.1.1,<0.2'"
    assert remedy in (hermes.home / "logs" / "errors.log").read_text()
    status, plan = hermes.run("planner", "status"), hermes.run("planner", "plan", "hello")
    assert (status.returncode, plan.returncode) == (0, 2)
    assert remedy in status.stdout and remedy in plan.stderr


def test_pyproject_copies_the_manifests_dependencies():
    assert yaml.safe_load((ROOT / "plugin.yaml").read_text())["python_dependencies"] == PROJECT["dependencies"]
    assert requirements() == [requirement.partition(";")[0] for requirement in PROJECT["dependencies"]]
    assert missing_dependencies() is None
    assert set(PROXY_EXTRA) <= set(PROJECT["optional-dependencies"]["proxy"])
