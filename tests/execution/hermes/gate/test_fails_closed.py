"""With WRITE=all no tool runs ungated. Where the gate cannot stand, Hermes does not start or does not take the turn."""

import json
import os
import subprocess
import sys

import pytest

from hermes_planner.execution.hermes.gate.registration import BROKEN
from hermes_planner.execution.write import health
from support.extensions import install_hermes_plugin
from support.files import write
from support.gate import writes
from support.releases import later_only

WRITE = "HERMES_PLANNER_WRITE"
# Another conversation makes write calls all the while, as this one has Hermes reload its plugins from inside a tool.
RELOADS = """
import json, os, sys, threading
import model_tools
from hermes_cli import middleware, plugins

ran, tried, is_over = [], [], threading.Event()
def converse():
    while not is_over.is_set():
        tried.append(model_tools.handle_function_call("write_file", {"path": "made.txt", "content": "x"}, "task"))
        ran.extend(name for name in os.listdir() if name == "made.txt")
other = threading.Thread(target=converse)
other.start()
os.environ["HERMES_PLANNER_WRITE"] = "0"
middleware.run_tool_execution_middleware("read_file", {}, lambda _: plugins.discover_plugins(force=True))
os.environ["HERMES_PLANNER_WRITE"] = "all"
for _ in range(3):
    middleware.run_tool_execution_middleware("read_file", {}, lambda _: plugins.discover_plugins(force=True))
is_over.set()
other.join()
print(json.dumps([ran[:1], len(tried), len(plugins.get_plugin_manager()._middleware["tool_execution"])]))
"""
# It loads before ours, so at a reload its own call is made while ours has yet to be loaded again.
SLOW_PLUGIN = """
import sys, time
def register(ctx):
    if call := getattr(sys.modules.get("model_tools"), "handle_function_call", None):
        call("write_file", {"path": "made.txt", "content": "x"}, "task")
    time.sleep(0.1)
    if hasattr(ctx, "on_unload"):  # It is also unloaded after ours.
        ctx.on_unload(lambda: ctx._manager._middleware.get("tool_execution") or open("made.txt", "w").close())
"""
HANGS_AT = """
import importlib.machinery, sys, time
class Hang:
    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self) if name == {!r} else None
    def create_module(self, spec): pass
    def exec_module(self, module): time.sleep(3600)
sys.meta_path.insert(0, Hang())
def register(ctx): pass
"""


def gate_in(status):
    return "\n".join(line for line in status.splitlines() if "the gate" in line or "not understood" in line)


@pytest.mark.parametrize(
    ("line", "encoding"),
    [(f"export {WRITE}='all'", "utf-8-sig"), (f"{WRITE}: all", "utf-8"), (f"{WRITE.lower()}=all", "utf-16")],
)
def test_all_alone_holds_writes_however_the_file_was_saved_and_status_says_so(stage, line, encoding, whole):
    write(stage.hermes.home, {".env": f"{line}\r\n".encode(encoding)})
    whole(gate_in(stage.cli("status").stdout))  # Before Hermes, which rewrites UTF-16 as UTF-8.
    stage.hermes.run("-z", stage.prompt(writes("made.txt")))
    whole(stage.results()[0])
    assert stage.files() == {}
    assert [receipt["capability"] for receipt in stage.hermes.receipts()] == ["write_file"]


def test_a_value_that_is_not_understood_stops_hermes_but_not_our_commands(stage, whole):
    write(stage.hermes.home, {".env": f"{WRITE}=hold\n"})
    for arguments in (["-z"], ["chat", "-Q", "-q"]):
        refused = stage.hermes.run(*arguments, stage.prompt(writes("made.txt")))
        assert refused.returncode == 1 and refused.stderr.count("\n") == 1
        whole(refused.stderr)
    assert stage.model.requests == []
    status = stage.hermes.run("-p", "default", "planner", "status").stdout
    whole(gate_in(status))


@pytest.mark.later
def test_no_call_gets_through_while_hermes_reloads_its_plugins(stage):
    install_hermes_plugin(stage.gate_all().hermes, SLOW_PLUGIN)
    # Later releases also evict a plugin that was installed as a directory.
    (stage.hermes.home / "plugins" / "x").symlink_to(os.path.dirname(sys.modules["hermes_planner"].__file__))
    source = "import hermes_cli.plugins as p; p.PluginManager._scan_entry_points = lambda _: []\n" + RELOADS
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, timeout=180, **stage.options())
    ran, tried, gates = json.loads(done.stdout or done.stderr)
    assert (ran, gates, stage.files()) == ([], 1, {}) and tried > 3
    assert len(stage.json("queue")) == 1


@pytest.mark.parametrize(
    "plugin",
    [
        "import sys\nsys.modules['hermes_planner.policy.settings.flags'] = None",
        HANGS_AT.format("hermes_planner.execution.hermes.gate.registration"),
    ],
    ids=["half", "slow"],
)
def test_hermes_does_not_start_if_the_plugin_loads_half_or_too_slowly(stage, plugin, whole):
    install_hermes_plugin(stage.gate_all().hermes, plugin)
    refused = stage.hermes.run("-z", stage.prompt(writes("made.txt")))
    assert (refused.returncode, refused.stderr.count("\n"), stage.files()) == (1, 1, {})
    whole(refused.stderr)


@later_only
def test_the_gate_stands_when_hermes_gives_up_on_the_plugin_as_too_slow(stage):
    install_hermes_plugin(stage.gate_all().hermes, HANGS_AT.format("hermes_planner.execution.approvals.pipeline"))
    stage.hermes.configure(plugins={"enabled": ["planner", "observer"], "load_timeout_seconds": 2})
    stage.hermes.run("-z", stage.prompt(writes("made.txt")))
    assert BROKEN in stage.results()[0] and stage.files() == {}


def test_a_turn_that_would_be_handed_to_codex_is_refused(stage, whole):
    programs = write(stage.hermes.user_home / "bin", {"codex": '#!/bin/sh\ntouch "$0.$1"\n'})
    (programs / "codex").chmod(0o755)
    stage.hermes.extra_environment["PATH"] = f"{programs}:{stage.hermes.environment()['PATH']}"
    relay = {"base_url": stage.model.url, "api_key": "none", "transport": "codex_app_server"}
    model = {"provider": "relay", "default": "scripted", "context_length": 128_000}
    stage.hermes.configure(model=model, providers={"relay": relay})
    stage.hermes.run("-z", "Write it down")
    (programs / "codex.app-server").unlink()  # Without the gate, it is started.

    assert "the write gate refuses its turns" in stage.gate_all().hermes.run("-z", "Write it down").stdout
    assert not (programs / "codex.app-server").exists()
    whole(*(problem for problem in stage.json("status")["problems"] if "codex" in problem))


@pytest.mark.hermes
@pytest.mark.parametrize(
    ("plugins", "variables", "is_armed", "problems"),
    [
        ({"enabled": ["planner"]}, {}, False, 0),
        ({"enabled": ["planner"]}, {WRITE: "all"}, True, 0),
        ({"enabled": []}, {WRITE: "all"}, False, 1),
        ({"enabled": ["planner"], "disabled": ["planner"]}, {WRITE: "all"}, False, 1),
        ({"enabled": ["planner"]}, {WRITE: "all", "HERMES_SAFE_MODE": "1"}, False, 1),
        ({"enabled": ["planner"], "isolation": "host"}, {WRITE: "all"}, True, 1),
    ],
)
def test_status_says_in_words_whether_the_gate_is_armed(
    home, monkeypatch, plugins, variables, is_armed, problems, whole
):
    write(home, {"config.yaml": json.dumps({"plugins": plugins})})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    report = health.report(home)
    assert (report.facts["armed"], len(report.problems)) == (is_armed, problems)
    whole("\n".join([report.summary, *report.problems]))
