"""A small server: a project with a log and a repository, and a Hermes with logs, jobs, a script and skills."""

import json
import subprocess

from hermes_planner import Host, Layer
from support.files import write

GATEWAY_LOG = """\
2026-03-02 07:00:00,000 INFO gateway.run: Connecting to telegram...
2026-03-02 07:00:01,000 INFO gateway.run: inbound message: platform=telegram user=Noor chat=9 msg='PRIVATE words'
2026-03-02 07:00:05,000 ERROR gateway.run: polling timed out
"""
JOB = {"id": "k1", "name": "backup", "script": "backup.sh", "last_status": "error", "last_error": "tape ran out"}


def git(folder, *arguments):
    identity = ["-c", "user.name=Noor", "-c", "user.email=noor@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder, files):
    git(write(folder, files), "init", "-q", "-b", "glazing")
    git(folder, "add", "-A", "-f")
    git(folder, "commit", "-q", "-m", "Open the shop")
    return folder


def skill(name, body="Count the mugs.", front="description: Look after the shop."):
    return {f"skills/shop/{name}/SKILL.md": f"---\nname: {name}\n{front}\n---\n{body}\n"}


def log_lines(count, first=0):
    return "".join(
        f"2026-03-02 08:{n // 60 % 60:02}:{n % 60:02} INFO sold mug {n}\n" for n in range(first, first + count)
    )


def furnish(home, project):
    repository(
        project, {"shop.py": "price = 12\n", "gateway.py": "NAMESAKE = 1\n", ".env": "A=1\n", ".gitignore": "logs/\n"}
    )
    log = log_lines(9_000) + "2026-03-02 09:00:00 ERROR till jammed\n" + log_lines(9_000, 9_000)
    write(project, {"shop.py": "price = 14\n", ".env": "A=PRIVATE\n", "logs/app.log": log})
    write(home, {"logs/gateway.log": GATEWAY_LOG, "cron/jobs.json": json.dumps({"jobs": [JOB | {"enabled": False}]})})
    write(home, {"scripts/backup.sh": "tar czf orders.tgz orders\n", **skill("weekly-review")})


def asked(cwd, request, history=(), **host):
    """The plan for a request, with its briefing."""
    with Layer() as layer:
        return layer.plan(request, cwd=cwd, read=True, history=history, host=lambda: Host(**host))
