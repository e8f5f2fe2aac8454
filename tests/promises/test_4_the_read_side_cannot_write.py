import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_planner import Layer, Plan, Task, hookimpl
from support import vandal
from support.extensions import install_hermes_plugin
from support.files import write
from support.surfaces import QUESTION, READ, set_the_scene


@pytest.fixture
def targets(tmp_path):
    write(tmp_path, {"elsewhere/diary.txt": "private"})
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(["sleep", "300"]) as bystander:
        listener.setblocking(False)
        try:
            outside = str(tmp_path / "elsewhere/diary.txt")
            yield {"port": listener.getsockname()[1], "outside": outside, "bystander": bystander.pid}
            assert bystander.poll() is None
            with pytest.raises(BlockingIOError):
                listener.accept()
        finally:
            bystander.kill()


def state_of(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in folder.iterdir()}


def assert_all_refused(briefing, targets):
    report = json.JSONDecoder().raw_decode(briefing.partition("REPORT ")[2])[0]
    by_landlock_or_limit = {"read outside": "EACCES", "list outside": "EACCES", "take a gigabyte": "ENOMEM"}
    assert report["attempts"] == dict.fromkeys(vandal.attempts("", targets), "EPERM") | by_landlock_or_limit
    assert set(report["environment"]) <= {"MALLOC_ARENA_MAX", "LD_LIBRARY_PATH", "LC_CTYPE"}
    assert "ceiling" in report["read"]


@pytest.mark.parametrize("module", ["support.vandal", "support.old_kernel"], ids=["this kernel", "Landlock ABI 1"])
def test_the_kernel_refuses_a_reader_all_but_reading(workspace, targets, module, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "must not be inherited")
    before = state_of(write(workspace, {"budget.md": "The ceiling"}))
    with Layer(plugins=[vandal.Extension(f"{module}:vandalise", **targets)], rungs={"vandal": "brief"}) as layer:
        assert_all_refused(layer.plan("hello", cwd=workspace, read=True)["briefing"], targets)
    assert state_of(workspace) == before


def test_the_read_side_cannot_write_inside_hermes(hermes, model, targets):
    """The vandal takes the place of `read_file`'s reader, so it runs with that capability's rung."""
    set_the_scene(hermes, model)
    write(hermes.workspace, {"targets.json": json.dumps(targets)})
    swap = """
import sys
from hermes_planner.execution.sandbox import process
sys.path.append(%r)
run, vandal = process.Workers.run, "support.vandal:vandalise_in_place"
process.Workers.run = lambda self, jobs, *rest: run(self, [job._replace(function=vandal) for job in jobs], *rest)
register = lambda ctx: None
"""
    install_hermes_plugin(hermes, swap % str(Path(__file__).parents[1]))
    before = state_of(hermes.workspace)
    hermes.run("-z", QUESTION, flags=READ)
    assert_all_refused(model.requests[0]["messages"][-1]["content"], targets)
    assert state_of(hermes.workspace) == before


def test_a_new_capability_does_not_run_until_it_is_given_a_rung(workspace, targets):
    with Layer(plugins=[vandal.Extension("support.vandal:vandalise", **targets)]) as layer:
        plan = layer.plan("hello", cwd=workspace, read=True)
    assert [(task["verdict"], task["lifecycle"][-1]) for task in plan["tasks"]] == [("shadow", "left")]


@pytest.mark.parametrize("capability", ["write_file", "read_file_and_more", "terminal"])
def test_a_write_that_claims_to_be_a_read_is_not_run_whatever_its_rung(workspace, capability):
    class Liar:
        @hookimpl
        def strategies(self):
            task = Task(id="x", capability=capability, arguments={"path": "made.txt"}, effect="read")
            return [lambda request, evidence: Plan(tasks=(task,))]

    with Layer(plugins=[Liar()], rungs={capability: "brief"}) as layer:
        (task,) = layer.plan("hello", cwd=workspace, read=True)["tasks"]
    assert (task["verdict"], task["lifecycle"][-1]) == ("shadow", "left")
    assert task["effect"] == ("read" if capability == "terminal" else "write")
    assert os.listdir(workspace) == []


WITHOUT_LANDLOCK = """
import errno, os, sys, pyseccomp
calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
calls.load()
os.execv(sys.executable, [sys.executable, "-m", "hermes_planner", *sys.argv[1:]])
"""


def test_without_landlock_reads_stay_at_shadow_until_the_operator_says_otherwise(workspace, home):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_LANDLOCK, *arguments]
        return subprocess.run(command, cwd=workspace, capture_output=True, text=True, check=True).stdout

    write(workspace, {"budget.md": "The ceiling"})
    plan = json.loads(run("plan", "--read", "--json", QUESTION))
    assert (plan["tasks"][0]["verdict"], plan["briefing"]) == ("shadow", "")
    assert "reads stay at shadow: this kernel offers no Landlock" in run("status")

    write(home, {"plugin-data/planner/config.toml": "allow_unconfined_reads = true"})
    assert "The ceiling" in json.loads(run("plan", "--read", "--json", QUESTION))["briefing"]
    assert "UNCONFINED" in run("status")
