"""Makes docs/report.png: drives the real Hermes through varied turns and a cron job, and photographs `report --html`.

Run `python -m benchmarks.picture docs/report.png`, with `chromium` on PATH. Only the model is scripted: it takes a
second for each call, and asks for what it needs unless the conversation already holds it.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from hermes_planner.evals.rig.model import Body, Reply, ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes

FLAGS = ("SHADOW", "READ", "WRITE")
TURNS = 60
JOB_RUNS = 6
MODEL_S = 1
WINDOW = "1200,870"
FILES = {
    "budget.md": "# Budget\n\nThe ceiling is 4,200 EUR.\n",
    "todo.txt": "Renew the domain\nOrder toner\n",
    "deploy.sh": "#!/bin/sh\nrsync -a site/ web1:/srv/site/\n",
    "docs/backup.md": "Snapshots are kept for 30 days.\n",
    "src/prices.py": "def total_cost(items):\n    return round(sum(items), 2)\n",
    "logs/app.log": "INFO started\nERROR the database is locked\n",
    "certificate.txt": "certificate valid\n",
}


class Errand(NamedTuple):
    request: str
    needs: tuple[tuple[str, str, Body], ...] = ()
    """Text that the answer rests on, and the call that fetches it."""


def _read(text: str, path: str) -> tuple[str, str, Body]:
    return text, "read_file", {"path": path}


JOB = Errand("Check the site's certificate.", (("certificate valid", "terminal", {"command": "cat certificate.txt"}),))
ERRANDS = (
    Errand("What is the ceiling in budget.md?", (_read("4,200", "budget.md"),)),
    Errand("What is left in todo.txt?", (_read("toner", "todo.txt"),)),
    Errand("Explain deploy.sh", (_read("web1", "deploy.sh"),)),
    Errand(
        "Can I afford all of todo.txt, going by budget.md?", (_read("toner", "todo.txt"), _read("4,200", "budget.md"))
    ),
    Errand("Where is total_cost defined?", (("def total_cost", "search_files", {"pattern": "total_cost"}),)),
    Errand("Any errors in logs/app.log?", (("is locked", "terminal", {"command": "tail logs/app.log"}),)),
    Errand("How much disk is left?", (("%", "terminal", {"command": "df -h"}),)),
    Errand("How long do we keep old copies?", (_read("30 days", "docs/backup.md"),)),
    Errand("Write a limerick about Mondays"),
    Errand("Thanks, that is all"),
)


def _model(request: Body) -> Reply:
    time.sleep(MODEL_S)
    seen = json.dumps([message for message in request["messages"] if message["role"] != "system"])
    errand = next(errand for errand in (JOB, *ERRANDS) if errand.request in seen)
    calls = tuple((tool, arguments) for text, tool, arguments in errand.needs if text not in seen)
    if calls and request["messages"][-1]["role"] != "tool":
        return Reply(calls=calls)
    return Reply("Here is the answer.")


def _converse() -> None:
    """Runs inside the scratch home. One process serves every turn, as a gateway does."""
    import_module("hermes_cli.plugins").discover_plugins()
    jobs, scheduler = import_module("cron.jobs"), import_module("cron.scheduler")
    model = import_module("hermes_cli.config").load_config()["model"]
    options = {name: model[name] for name in ("provider", "base_url", "api_key")}
    history = import_module("hermes_state").SessionDB()
    for errand in random.Random(1).sample(ERRANDS * (TURNS // len(ERRANDS)), TURNS):
        agent = import_module("run_agent").AIAgent(
            model=model["default"], platform="cli", quiet_mode=True, session_db=history, **options
        )
        agent.run_conversation(errand.request)
    job = jobs.create_job(JOB.request, "every 1h", name="certificate check", workdir=os.getcwd())["id"]
    for run in range(2 * JOB_RUNS):
        if run == JOB_RUNS:
            subprocess.run([sys.executable, "-m", "hermes_planner", "reflect", "--accept", "all"], check=True)
        scheduler.run_job(jobs.get_job(job))


def draw(picture: Path, folder: Path) -> None:
    with ScriptedModel(_model) as model:
        hermes = ScratchHermes(folder, model.url)
        for name, text in FILES.items():
            (hermes.workspace / name).parent.mkdir(exist_ok=True)
            (hermes.workspace / name).write_text(text)
        environment = hermes.environment(*FLAGS)
        page = folder / "report.html"
        for arguments in (
            ["-c", f"import runpy; runpy.run_path({__file__!r})['_converse']()"],
            ["-m", "hermes_planner", "report", "--html", str(page)],
        ):
            subprocess.run([sys.executable, *arguments], cwd=hermes.workspace, env=environment, check=True)
    photograph(page, picture)


def photograph(page: Path, picture: Path) -> None:
    offline = "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
    options = ["--headless", "--disable-gpu", "--hide-scrollbars", *offline.split(), f"--window-size={WINDOW}"]
    options += [f"--user-data-dir={page.parent / 'browser'}", f"--screenshot={picture.resolve()}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(["chromium", *options, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(Path(sys.argv[1]), Path(scratch))
