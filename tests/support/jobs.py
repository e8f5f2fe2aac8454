"""Cron jobs in one long-lived real Hermes, as a gateway runs them, and a scripted model for them."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count

from hermes_planner.evals.rig.model import Reply
from support.files import write

FLAGS = ("SHADOW", "READ", "WRITE")
# What `hermes cron create`, `edit` and `run` call, without a new Hermes for each.
_SERVE = """
import json, os, sys
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import model_tools
from hermes_cli.plugins import discover_plugins
from tools.cronjob_tools import cronjob
discover_plugins()
for line in sys.stdin:
    print(json.dumps(cronjob(**json.loads(line))), file=answers, flush=True)
"""


def noon_zone():
    """A time zone in which it has just struck twelve, so that no test meets the turn of an hour or of a day."""
    behind = (int(time.time()) % 86_400 // 900 - 48) * 15
    return f"TST{'-' if behind < 0 else '+'}{abs(behind) // 60}:{abs(behind) % 60:02}"


def seen_in(request):
    """All but the system prompt, as text."""
    return "\n".join(str(message["content"]) for message in request["messages"][1:])


def shell(command):
    return Reply(calls=(("terminal", {"command": command}),))


def offered(request):
    return sorted(tool["function"]["name"] for tool in request["tools"])


class Scheduler:
    def __init__(self, hermes, model, write_flag="1", flags=FLAGS):
        self._flags = flags
        self.hermes, self.model, self.home, self.folder = hermes, model, hermes.home, hermes.workspace
        hermes.extra_environment |= {"TZ": noon_zone(), "HERMES_PLANNER_WRITE": write_flag}
        self._started, self._copies, self._process = {}, count(), None

    def __enter__(self):
        self._log = (self.hermes.user_home / "scheduler.log").open("a")
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log, "text": True}
        environment = self.hermes.environment(*self._flags)
        self._process = subprocess.Popen([sys.executable, "-c", _SERVE], env=environment, cwd=self.home, **options)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def cron(self, action, **arguments):
        print(json.dumps({"action": action, **arguments}), file=self._process.stdin, flush=True)
        answer = json.loads(json.loads(self._process.stdout.readline()))
        assert answer["success"], answer
        return answer

    def create(self, prompt, schedule="every 30m", **more):
        more = {"name": prompt.split()[0].rstrip(":"), "deliver": "local", "workdir": str(self.folder)} | more
        return self.cron("create", prompt=prompt, schedule=schedule, **more)["job_id"]

    def scripts(self, **bodies):
        """Each notes its runs in NAME.runs."""
        for name, body in bodies.items():
            write(self.folder, {f"{name}.sh": f'#!/bin/sh\ncd "{self.folder}"\necho >> {name}.runs\n{body}\n'})
            (self.folder / f"{name}.sh").chmod(0o755)

    def runs_of(self, script):
        path = self.folder / f"{script}.runs"
        return len(path.read_text()) if path.exists() else 0

    def run(self, job, script):
        """The model's requests. `answer` is then what Hermes would deliver."""
        # A session is named after the second in which it starts.
        time.sleep(max(0, self._started.get(job, 0) + 1 - time.time()))
        self.model.script, before = script, len(self.model.received)
        self.cron("run", job_id=job)
        self._started[job] = int(time.time())
        self.answer = (
            max((self.home / "cron/output" / job).glob("*.md")).read_text().rpartition("## Response")[2].strip()
        )
        return [json.loads(raw) for raw in self.model.received[before:]]

    def repeat_last(self, times, rename=None):
        """Copies the latest session into the minutes before it, which is much quicker than more runs."""
        with closing(sqlite3.connect(self.home / "state.db", timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            session = dict(db.execute("SELECT * FROM sessions ORDER BY started_at DESC").fetchone())
            messages = list(map(dict, db.execute("SELECT * FROM messages WHERE session_id = ?", [session["id"]])))
            for number in (next(self._copies) for _ in range(times)):
                id = rename(session["id"], number) if rename else f"{session['id'][:-15]}20260101_{number:06}"
                earlier = {"id": id, "title": None, "started_at": session["started_at"] - (number + 1) / 1_000}
                copies = [row | {"id": None, "session_id": id} for row in messages]
                for table, row in [("sessions", session | earlier), *(("messages", row) for row in copies)]:
                    marks = ",".join("?" * len(row))
                    db.execute(f"INSERT INTO {table} ({','.join(row)}) VALUES ({marks})", [*row.values()])

    def planner(self, *arguments, status=0):
        command = [sys.executable, "-m", "hermes_planner", *map(str, arguments)]
        done = subprocess.run(command, env=self.hermes.environment(*FLAGS), capture_output=True, text=True, timeout=120)
        assert status is None or done.returncode == status, done
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    def receipts(self):
        return [receipt for receipt in self.hermes.receipts() if receipt["capability"] == "routine"]
