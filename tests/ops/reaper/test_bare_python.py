"""Children and stored commands, where `sys.executable` alone can import nothing."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import hermes_planner
from hermes_planner.ops.reaper.programs import hermes_invocation
from hermes_planner.ops.version import VERSION
from support.bare_python import BarePython
from support.processes import Crowd, alive

COMMAND = """
import json
from hermes_planner.execution.launch import python_command
print(json.dumps(python_command(*sys.argv[1:])))
"""


@pytest.fixture
def bare(tmp_path):
    return BarePython(tmp_path / "install")


def run_as_cron(table):
    (line,) = table.read_bytes().splitlines()
    subprocess.run(["/bin/sh", "-c", line.split(b" ", 5)[5]], env={}, cwd="/", check=True, capture_output=True)


def test_a_script_and_a_module_get_the_import_path_and_their_arguments(bare, tmp_path):
    assert subprocess.run([bare.python, "-c", "import pydantic"], capture_output=True).returncode == 1
    script = tmp_path / "script.py"
    script.write_text("import sys, pydantic, hermes_planner\nprint(__name__, sys.argv[1:])")
    (tmp_path / "pydantic.py").write_text("raise SystemExit('a neighbour hid a dependency')")

    def output(*target):
        command = json.loads(bare.run(COMMAND, *target, check=True).stdout)
        return subprocess.check_output(command, env={}, cwd=tmp_path, text=True)

    assert output(script, "-m", "a b") == "__main__ ['-m', 'a b']\n"
    assert "--install-cron" in output("-m", "hermes_planner", "reap", "--help")


def test_the_crontab_line_works_without_hermes(bare, table, tmp_path, home):
    bare.run("from hermes_planner.ops.cli import main; sys.exit(main())", "reap", "--install-cron", check=True)
    with Crowd(tmp_path, home) as crowd:
        orphan = crowd.orphaned_server()
        run_as_cron(table)
        assert not alive(orphan)


def test_the_crontab_line_outlives_an_update_of_hermes(bare, table, tmp_path, hermes):
    bare.adopt(hermes)
    installed = hermes.run("planner", "reap", "--install-cron")
    assert installed.returncode == 0, installed.stderr
    bare.update()
    with Crowd(tmp_path, hermes.home) as crowd:
        orphan = crowd.orphaned_server()
        run_as_cron(table)
        assert not alive(orphan)


def test_hermes_is_recognised_by_its_bootstrap(bare):
    launcher = bare.command("from hermes_cli.main import main\nsys.exit(main())")
    worker = bare.command("runpy.run_module('hermes_cli.main', run_name='__main__')")
    expected = [
        (launcher, "session"),
        ([*launcher, "gateway", "run"], "gateway"),
        ([*launcher, "--run-module", "tui_gateway.entry"], "backend"),
        ([*worker, "chat", "-q", "task"], "one-shot"),
        (json.loads(bare.run(COMMAND, "-m", "tui_gateway.entry").stdout), "backend"),
    ]
    assert [(argv, hermes_invocation(argv).kind) for argv, _ in expected] == expected
    assert hermes_invocation(bare.command("import hermes_cli.main")) is None


def test_the_launcher_that_a_release_named_in_stored_commands_still_starts_us():
    old = Path(hermes_planner.__file__).parent / "ops/system/launch.py"
    from_starter = runpy.run_path(str(old))["own_command"]()
    from_crontab = [sys.executable, "-I", old, os.pathsep.join(sys.path), from_starter[-1]]
    for command in (from_starter, from_crontab):
        assert subprocess.check_output([*command, "--version"], text=True) == f"hermes-planner {VERSION}\n"
