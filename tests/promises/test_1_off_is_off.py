import json
import subprocess
import sys

import pytest

from support.extensions import install_hermes_plugin
from support.surfaces import ANSWER, SHADOW, one_shot, set_the_scene

WITNESS = """
import json, os, sys, threading, psutil

def register(ctx):
    def look(**_):
        registries = [*ctx._manager._hooks.values(), *ctx._manager._middleware.values()]
        seen = {
            "hooks": [f.__name__ for found in registries for f in found if "planner" in f.__module__],
            "threads": [t.name for t in threading.enumerate() if "planner" in t.name],
            "workers": [p.pid for p in psutil.Process().children() if "launch.py" in " ".join(p.cmdline())],
            "imports": [m for m in sys.modules if m.startswith(("hermes_planner.execution", "pluggy", "py_landlock"))],
        }
        with open(os.environ["HOME"] + "/seen.json", "w") as file:
            json.dump(seen, file)

    ctx.register_hook("post_llm_call", look)
"""
REGISTERS_COMMANDS = [f"hermes_planner.execution{name}" for name in ("", ".hermes", ".hermes.plugin")]
REGISTER_ALONE = """
import sys
from unittest.mock import Mock

before = set(sys.modules)
import hermes_planner
hermes_planner.register(Mock())
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def watch(hermes, model, flags):
    set_the_scene(hermes, model)
    (hermes.data / "config.toml").unlink()
    hermes.data.rmdir()
    install_hermes_plugin(hermes, WITNESS)
    assert ANSWER in one_shot(hermes, flags)
    return json.loads((hermes.user_home / "seen.json").read_text())


@pytest.mark.parametrize("flags", [(), ("READ", "BRAIN", "WRITE", "EGRESS")], ids=["no flag", "inner flags alone"])
def test_off_is_off(hermes, model, flags):
    assert watch(hermes, model, flags) == {"hooks": [], "threads": [], "workers": [], "imports": REGISTERS_COMMANDS}
    assert not hermes.data.exists()
    assert len(model.received) == 2


def test_the_witness_would_notice_a_layer_that_is_on(hermes, model):
    seen = watch(hermes, model, SHADOW)
    assert seen["hooks"] and seen["threads"] and seen["imports"]
    assert seen["workers"] == []


def test_off_imports_no_dependency():
    # Inside Hermes, pydantic and psutil are loaded already, so an import of ours would not show there.
    done = subprocess.run([sys.executable, "-I", "-c", REGISTER_ALONE], env={}, capture_output=True, text=True)
    assert done.stdout.split() == ["hermes_planner"], done.stderr
