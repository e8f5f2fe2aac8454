"""Installs this checkout's last commit into fresh copies of Hermes, by each route, and takes each to a briefed turn.

It downloads packages, and needs git and uv.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hermes_planner.evals.rig.model import ScriptedModel, reads_unless_given
from hermes_planner.evals.rig.scratch import ScratchHermes

ROOT = Path(__file__).resolve().parents[1]
HERMES = "hermes-agent==0.19.0"
ANSWER = "4,200 francs"
UV = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])) or "uv"


class FreshHermes:
    """As Hermes's install script leaves it: an environment with no pip, and a wrapper on PATH."""

    def __init__(self, folder: Path, model: ScriptedModel, has_pip: bool, has_uv: bool) -> None:
        self.rig = ScratchHermes(folder, model.url)
        self.rig.configure(plugins={"enabled": []})
        venv, on_path = folder / "hermes agent" / "venv", self.rig.user_home / ".local" / "bin"
        subprocess.run([UV, "venv", "-q", "-p", sys.executable, *["--seed"] * has_pip, venv], check=True)
        subprocess.run([UV, "pip", "install", "-q", "--compile-bytecode", "-p", venv, HERMES], check=True)
        on_path.mkdir(parents=True)
        (on_path / "hermes").write_text(f'#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{venv}/bin/hermes" "$@"\n')
        (on_path / "hermes").chmod(0o755)
        if has_uv:
            (on_path / "uv").symlink_to(UV)
        self._hermes = self.rig.environment() | {"PATH": f"{on_path}:/usr/bin:/bin"}
        # An installer needs this machine's way to its packages.
        self._installer = {**os.environ, "UV_CACHE_DIR": str(Path.home() / ".cache/uv"), **self._hermes}

    def run(self, *command: object, installs: bool = False) -> str:
        environment = self._installer if installs else self._hermes
        return subprocess.check_output([*map(str, command)], env=environment, cwd=self.rig.workspace, text=True)


def _through_hermes(hermes: FreshHermes, clone: Path) -> None:
    """Hermes 0.19.0 installs no dependencies, and `setup` names the command that does."""
    hermes.run("hermes", "plugins", "install", f"file://{clone}", "--enable")
    problems = json.loads(hermes.run("hermes", "planner", "status", "--json"))["problems"]
    remedy = next(problem for problem in problems if "dependencies" in problem).partition("run: ")[2]
    hermes.run("sh", "-c", remedy, installs=True)


def measure() -> dict[str, Any]:
    results = {}
    with tempfile.TemporaryDirectory() as name, ScriptedModel(reads_unless_given("budget.md", ANSWER)) as model:
        folder = Path(name)
        subprocess.run(["git", "clone", "-q", ROOT, clone := folder / "hermes-planner"], check=True)
        subprocess.run([UV, "build", "-q", "--wheel", "-o", folder, clone], check=True)

        def script(*source: object) -> Callable[[FreshHermes], object]:
            return lambda hermes: hermes.run(clone / "install.sh", *source, installs=True)

        routes = {
            "a checkout, with neither pip nor uv": (False, False, script(), ["hermes-planner"]),
            "a wheel, with uv": (False, True, script(*folder.glob("*.whl")), ["hermes-planner"]),
            "a git URL, with pip": (True, False, script(f"git+file://{clone}"), ["hermes-planner"]),
            "hermes plugins install": (
                False,
                True,
                lambda hermes: _through_hermes(hermes, clone),
                ["hermes", "planner"],
            ),
        }
        for number, (route, (has_pip, has_uv, install, command)) in enumerate(routes.items()):
            hermes = FreshHermes(folder / str(number), model, has_pip, has_uv)
            (hermes.rig.workspace / "budget.md").write_text(f"The ceiling is {ANSWER}.\n")
            started = time.perf_counter()
            install(hermes)
            hermes.run(*command, "setup", "--yes", "--read")
            seconds, before = round(time.perf_counter() - started, 1), len(model.received)
            is_answered = ANSWER in hermes.run("hermes", "-z", "What is the ceiling in budget.md?")
            results[route] = {"seconds": seconds, "briefed": is_answered and len(model.received) - before == 1}
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
