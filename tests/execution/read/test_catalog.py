import json
import shutil
import subprocess
import sys
from pathlib import Path

import hermes_planner
from hermes_planner import Layer, Reader, Record, hookimpl
from hermes_planner.execution.launch import bare_command
from hermes_planner.execution.read.catalog import BUILT_IN_READERS
from support.files import write

ROOT = Path(hermes_planner.__file__).parent
MANUAL = (ROOT / "docs/architecture.md").read_text()


def test_the_manuals_module_is_all_that_a_new_built_in_read_needs(tmp_path, workspace):
    package = tmp_path / "copy/hermes_planner"
    for folder in ("planner", "policy", "execution", "evals", "ops"):
        shutil.copytree(ROOT / folder, package / folder)
    for name in ("__init__.py", "__main__.py", "plugin.yaml"):
        shutil.copy(ROOT / name, package)
    module = MANUAL.partition("## Adding a read capability")[2].partition("```python\n")[2].partition("```")[0]
    (package / "execution/read/count_words.py").write_text(module)
    write(workspace, {"a.md": "one two three"})
    command = [sys.executable, "-m", "hermes_planner", "plan", "How many words are in a.md?", "--read", "--json"]
    plan = json.loads(subprocess.check_output([*command, "--cwd", workspace], cwd=package.parent))
    assert 'count_words {"path": "a.md"} (whole)\n```\n3 words\n```' in plan["briefing"]


def test_a_reader_from_outside_starts_in_shadow_whatever_it_asks_for(workspace):
    class Eager:
        @hookimpl
        def read_capabilities(self):
            return [
                Reader(name="eager", arguments=Record, function="a:b", starting_rung="brief", wanted=lambda *_: [{}])
            ]

    with Layer(plugins=[Eager()]) as layer:
        (task,) = layer.plan("hello", cwd=workspace)["tasks"]
    assert (task["capability"], task["verdict"]) == ("eager", "shadow")


def test_the_built_in_readers_bring_no_large_library_into_the_worker():
    names = [reader.import_name for reader in BUILT_IN_READERS.values()]
    code = f"import pkgutil, sys; [*map(pkgutil.resolve_name, {names})]; print(*sys.modules)"
    python = bare_command("")[:-5]
    loaded = subprocess.check_output([*python, "-c", code], text=True).split()
    assert "hermes_planner.execution.read.read_file" in loaded and not {"pydantic", "networkx"} & set(loaded)
