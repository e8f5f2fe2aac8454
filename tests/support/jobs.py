"""A scheduled job that loads a skill, runs a check and answers, with a scripted agent and a way to write its past."""

import json
import sqlite3
import time
from contextlib import closing

from hermes_planner.evals.rig.model import Reply
from support.files import write

PROMPT = "Look after the widget service, and tell me if it is unwell."
SKILL = "---\nname: widget-care\ndescription: Care of widgets\n---\nWidgets are checked with the check script.\n"
CHECK = '#!/bin/sh\necho ran >> runs.log\necho "checked at $(date -Iseconds): $(cat state)"\n'
ALERT = "The widget is on fire."
HINT = "[IMPORTANT: You are running as a scheduled cron job. Report, or say [SILENT] and nothing more.]\n\n"


def set_up_files(home, workspace):
    write(home, {"skills/widget-care/SKILL.md": SKILL})
    write(workspace, {"check.sh": CHECK, "state": "well\n", "runs.log": ""})
    (workspace / "check.sh").chmod(0o755)


def careful_agent(request):
    """It does whatever it has not been given, and speaks only if something is wrong."""
    seen = json.dumps([message for message in request["messages"] if message["role"] != "system"])
    if "Widgets are checked" not in seen:
        return Reply(calls=(("skill_view", {"name": "widget-care"}),))
    if "checked at" not in seen:
        return Reply(calls=(("terminal", {"command": "./check.sh"}),))
    return Reply("[SILENT]" if ": well" in seen else ALERT)


def stored_job(home):
    (job,) = json.loads((home / "cron/jobs.json").read_text())["jobs"]
    return job


def command(text, output="well", status=0, **more):
    return "terminal", {"command": text, **more}, {"output": output, "exit_code": status, "error": None}


def read(path, content="1|text"):
    return "read_file", {"path": path}, {"content": content}


def skill(name="widget-care"):
    return "skill_view", {"name": name}, {"success": True, "content": "..."}


class PastRuns:
    """Writes a job and its runs as Hermes stores them. Each call of a run is a round of its own."""

    def __init__(self, home, workspace, **fields):
        self.home, self.workspace, self.count = home, workspace, 0
        set_up_files(home, workspace)
        schedule = {"kind": "interval", "minutes": 60, "display": "every 60m"}
        self.job = {"id": "abc123", "name": "widgets", "prompt": PROMPT, "skills": [], "schedule": schedule}
        self.edit(**{"enabled": True, "next_run_at": "2099-01-01T00:00:00+00:00"} | fields)
        self._execute("CREATE TABLE sessions (id, source, started_at, system_prompt)")
        columns = "session_id, role, content, api_content, tool_calls, tool_call_id, timestamp"
        self._execute(f"CREATE TABLE messages (id INTEGER PRIMARY KEY, {columns})")

    def edit(self, **fields):
        self.job = (stored_job(self.home) if (self.home / "cron/jobs.json").exists() else self.job) | fields
        write(self.home, {"cron/jobs.json": json.dumps({"jobs": [self.job]})})

    def add(self, *calls, times=1, answer="[SILENT]", before="", system=None, briefing=None):
        with closing(sqlite3.connect(self.home / "state.db")) as db, db:
            for _ in range(times):
                self.count += 1
                session, now = f"cron_{self.job['id']}_20260101_{self.count:06}", time.time() + 0.1
                where = system or f"Current working directory: {self.workspace}"
                db.execute("INSERT INTO sessions VALUES (?, 'cron', ?, ?)", (session, now, where))
                rows = [("user", HINT + before + self.job["prompt"], briefing, None, None)]
                for tool, arguments, result in calls:
                    call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
                    rows += [
                        ("assistant", None, None, json.dumps([call]), None),
                        ("tool", json.dumps(result), None, None, "c"),
                    ]
                rows.append(("assistant", answer, None, None, None))
                db.executemany(
                    "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [(session, *row, now) for row in rows]
                )
        return self

    def _execute(self, sql):
        with closing(sqlite3.connect(self.home / "state.db")) as db:
            db.execute(sql)
