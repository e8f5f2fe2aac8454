"""What the soak's turns ask about: something for every read capability, and ways in which each can be broken."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hermes_planner.execution.storage.home import data_folder, make_private


class Scene(NamedTuple):
    request: str
    answer: str
    """What its briefing holds."""
    file: str
    """The one that its faults strike, below the scratch folder."""


SCENES = {
    "read_file": Scene("What is in budget.md?", "4,200 EUR", "work/budget.md"),
    "search_files": Scene("Which files mention walrus?", "zoo.txt", "work/zoo.txt"),
    "read_log": Scene("Any errors in app.log?", "the pump stalled", "work/app.log"),
    "git_state": Scene("What did I change?", "a new line", "work/.git/index"),
    "machine_state": Scene("How much disk is left?", "machine_state", "home/config.yaml"),
    "hermes_log": Scene("Check the gateway log", "polling failed", "home/logs/gateway.log"),
    "list_jobs": Scene("What cron jobs do I have?", "backup", "home/cron/jobs.json"),
    "job_output": Scene(
        "Did the backup job run last night?", "12 files copied", "home/cron/output/abc123/2027-01-01.md"
    ),
    "skill_view": Scene("Use the server-health skill", "Look at the fans", "home/skills/server-health/SKILL.md"),
    "search_notes": Scene("What do my notes say about the boiler?", "October", "vault/House.md"),
    "a habit": Scene("Morning round", "Water the ferns", "home/plugin-data/planner/recipes.toml"),
}
_DAMAGE: dict[str, Callable[[Path], object]] = {
    "gone": lambda path: None,
    "emptied": lambda path: path.touch(),
    "garbled": lambda path: path.write_bytes(bytes(range(256)) * 8),
    "a pipe": os.mkfifo,
    "a folder": Path.mkdir,
}
FILE_FAULTS = [f"file {damage}" for damage in _DAMAGE]
_RECIPES = """version = 1
[[recipes]]
id = "r1"
request = "morning round"
reads = [{capability = "read_file", arguments = {path = "chores.txt"}}]
"""


def build(scratch: Path, deadline_ms: int) -> None:
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    job = {"id": "abc123", "name": "backup", "prompt": "Back up.", "schedule": {"kind": "interval", "minutes": 60}}
    vault = json.dumps(str(scratch / "vault"))
    files = {
        "work/budget.md": "The ceiling is 4,200 EUR.\n",
        "work/zoo.txt": "One walrus.\n",
        "work/chores.txt": "Water the ferns.\n",
        "work/app.log": f"{now} INFO running\n" * 5_000 + f"{now} ERROR the pump stalled\n",
        "work/.gitignore": "*.log\n",
        "work/main.py": "print()\n",
        "home/config.yaml": "{}\n",
        "home/logs/gateway.log": f"{now},000 ERROR gateway.run: polling failed\n",
        "home/cron/jobs.json": json.dumps({"jobs": [job | {"enabled": True, "last_status": "ok"}]}),
        "home/cron/output/abc123/2027-01-01.md": "# Cron Job: backup\n\n## Response\n\n12 files copied\n",
        "home/skills/server-health/SKILL.md": "---\nname: server-health\ndescription: Health\n---\nLook at the fans.\n",
        "vault/House.md": "The boiler was serviced in October.\n",
        "home/plugin-data/planner/recipes.toml": _RECIPES,
        "home/plugin-data/planner/config.toml": f"deadline_ms = {deadline_ms}\nholdout = 0\n[brain]\nvault = {vault}\n",
    }
    make_private(data_folder(scratch / "home"))
    for name, text in files.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text)
    git = ["git", "-C", str(scratch / "work"), "-c", "user.name=soak", "-c", "user.email=soak@example.test"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    (scratch / "work/main.py").write_text("print()\n# a new line\n")


@contextmanager
def damaged(scratch: Path, path: Path, fault: str) -> Iterator[None]:
    kept = path.rename(scratch / "kept")
    _DAMAGE[fault.removeprefix("file ")](path)
    try:
        yield
    finally:
        path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)
        kept.rename(path)
