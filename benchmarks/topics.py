"""How often the reads of logs, the machine, Hermes's state, skills and git are planned when they should be."""

import json
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hermes_planner import Layer
from hermes_planner.planner.prefetch.topic_reads import RANKED

REQUESTS = Path(__file__).with_name("topic_requests.txt")
READS = (
    "read_log",
    "hermes_log",
    "hermes_script",
    "list_jobs",
    "job_output",
    "machine_state",
    "git_state",
    "skill_view",
)
TUNED_ON, HELD_OUT = 0, 1
SKILLS = {
    "server-health": "Check disks, memory and services, and report what needs attention.",
    "weekly-review": "Walk through the week's notes and open tasks.",
    "github": "Work with issues and pull requests through the gh command.",
    "notion": "Create and search pages in Notion.",
    "plan": "Write a step-by-step plan before any work starts.",
    "weather": "Get the forecast for a city.",
}


def furnish(home: Path, project: Path) -> None:
    """A project with a log and a repository, and a Hermes with logs, jobs, a script and skills."""
    jobs = [{"id": "a1", "name": "backup", "script": "backup.sh"}, {"id": "b2", "name": "morning digest"}]
    line = "2026-03-02 08:00:00,000 INFO gateway.run: Connecting to telegram...\n"
    files = {
        **{
            project / name: "pass\n"
            for name in ("app.py", "bot.py", "gateway.py", "time.py", "memory.md", "change.log")
        },
        project / "logs/app.log": line * 500,
        **{home / f"logs/{name}.log": line for name in ("gateway", "agent", "errors")},
        home / "cron/jobs.json": json.dumps({"jobs": jobs}),
        home / "scripts/backup.sh": "tar czf backup.tgz data\n",
        **{
            home / f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: {text}\n---\n"
            for name, text in SKILLS.items()
        },
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    subprocess.run(["git", "init", "-q", project], check=True)


def labelled(half: int) -> Iterator[tuple[str, str]]:
    label = ""
    for line in REQUESTS.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#") and zlib.crc32(line.encode()) % 2 == half:
            yield label, line


def judged(half: int) -> Iterator[tuple[str, str, set[str]]]:
    """Each request's label and words, and those of these reads that are planned for it. A skill must be named."""
    with tempfile.TemporaryDirectory() as folder:
        home, project = Path(folder, "home"), Path(folder, "project")
        furnish(home, project)
        with Layer(home) as layer:
            for label, request in labelled(half):
                tasks = layer.plan(request, cwd=project)["tasks"]
                ready = (task for task in tasks if task["verdict"] in ("brief", "rehearse"))
                planned = [task for task in ready if task["capability"] in READS and task["rule_id"] != RANKED.id]
                kinds = [
                    (task["capability"], task["arguments"].get("part") or task["arguments"].get("view"))
                    for task in planned
                ]
                yield label, request, {":".join(filter(None, kind)) for kind in kinds}


def measure(half: int) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for label, request, reads in judged(half):
        is_right = not reads if label == "nothing" else label in reads
        if label == "nothing":
            counts.update(negatives=1, left_alone=is_right)
        else:
            counts.update(requests=1, given_their_read=is_right, given_only_another=bool(reads) and not is_right)
        if not is_right and half == TUNED_ON:
            print(f"{label}: {request} {sorted(reads)}", file=sys.stderr)
    return {name: int(count) for name, count in counts.items()}


if __name__ == "__main__":
    print(json.dumps({"tuned_on": measure(TUNED_ON), "held_out": measure(HELD_OUT)}))
