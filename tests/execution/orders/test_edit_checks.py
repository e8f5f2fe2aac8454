"""The programs that Hermes starts after an edit are not confined, and can run the project's code."""

import json
import os

from support.files import write
from support.gate import RESUMED, WRITE, writes
from support.project import make_project
from support.releases import IS_LATER

MOVED = """
def register(ctx):
    import agent.lsp

    vars(agent.lsp).pop("get_service", None)
"""


def test_no_gated_edit_starts_a_linter_or_a_language_server(stage):
    here = make_project(stage.workspace)
    programs = write(stage.hermes.user_home / "bin", dict.fromkeys(["server", "npx"], '#!/bin/sh\ntouch "$0.ran"\n'))
    for program in programs.iterdir():
        program.chmod(0o755)
    write(stage.hermes.user_home, {".profile": f"PATH={programs}:$PATH\n"})
    stage.hermes.extra_environment["PATH"] = f"{programs}{os.pathsep}{stage.hermes.environment()['PATH']}"
    servers = {"rust-analyzer": {"command": [str(programs / "server")]}, "typescript": {"disabled": True}}
    stage.hermes.configure(lsp={"enabled": True, "install_strategy": "manual", "servers": servers})

    stage.on(RESUMED, [writes("covered.rs"), writes("covered.ts"), writes("broken.py", "def (\n")])
    stage.cli("run", stage.prompt([writes("approved.rs"), writes("approved.ts")]), flags=WRITE)
    stage.json("queue", "approve", stage.json("queue")[0]["id"], "--workspace")
    assert len([*here.glob("approved.*"), *here.glob("covered.*")]) == 4
    assert "SyntaxError" in stage.results()[-1]
    assert not list(programs.glob("*.ran"))

    stage.hermes.run("-z", stage.prompt([writes("ungated.rs"), writes("ungated.ts")]))
    assert sorted(ran.stem for ran in programs.glob("*.ran")) == ["npx", "server"][IS_LATER:]  # It has its own Node.


def test_an_edit_does_not_run_in_a_hermes_whose_checks_cannot_be_turned_off(stage, whole):
    here = make_project(stage.workspace)
    write(stage.hermes.home / "plugins" / "moved", {"plugin.yaml": "name: moved\n", "__init__.py": MOVED})
    stage.hermes.configure(plugins={"enabled": ["planner", "moved"]})
    stage.on(RESUMED, [writes("covered.txt")])
    stage.cli("run", stage.prompt([writes("approved.txt")]), flags=WRITE)
    for held in stage.json("queue"):  # Later releases reach the refusal before the call is held.
        approved = stage.cli("queue", "approve", held["id"], "--workspace")
        assert approved.returncode == 1 and json.loads(stage.results()[-1])["error"] in approved.stdout
    whole(stage.results()[-1])
    assert not [*here.glob("approved.*"), *here.glob("covered.*")]
