"""Scheduled jobs: the calls that accepted changes save, the alerts that they miss, and the script's overhead.

The study, the edits, the opening's logic, the hooks and the receipts are the product's. The tools' results and the
agent are generated. The operator runs `reflect` daily for two weeks, then every four, and accepts everything.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hermes_planner.evals.jobs.study import propose_job_changes
from hermes_planner.evals.rig.scratch import ScratchHermes
from hermes_planner.execution.hermes.cron import DO_NOT_WAKE, SILENT, read_jobs, with_script_output
from hermes_planner.execution.jobs.pre_run import PreRun
from hermes_planner.execution.jobs.store import JobStore
from hermes_planner.ops.jobs import changes
from hermes_planner.ops.jobs.hooks import JobHooks
from hermes_planner.policy.settings.flags import Flags

from .jobs_world import Call, GeneratedJob

RUNS = 100_000
SEED = 2
FLAGS = ("SHADOW", "READ", "WRITE")
_START = time.time() + 60
_SCHEMA = """
    CREATE TABLE sessions (id, source, started_at);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp);
    CREATE INDEX by_session ON messages (session_id)"""


class Simulation:
    def __init__(self, hermes: ScratchHermes, db: sqlite3.Connection, seed: int) -> None:
        self.home, self.db, self.jobs, self.counts = hermes.home, db, GeneratedJob.all(seed), Counter[str]()
        self._hooks, self._flags, self._store = JobHooks(), Flags(os.environ), JobStore(hermes.home)
        same = {"schedule": {"kind": "interval", "minutes": 60}, "workdir": str(hermes.workspace), "enabled": True}
        (self.home / "cron").mkdir(exist_ok=True)
        stored = [{"id": job.id, "name": job.kind, "prompt": job.prompt, **same} for job in self.jobs]
        (self.home / "cron/jobs.json").write_text(json.dumps({"jobs": stored}))
        for name in filter(None, (job.skill for job in self.jobs)):
            (self.home / "skills" / name).mkdir(parents=True)
            (self.home / "skills" / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Care\n---\nCare.")
        db.executescript(_SCHEMA)
        self._cron = {job.id: job for job in read_jobs(self.home)}

    def reflect(self, now: float) -> None:
        self.db.commit()
        for proposal in propose_job_changes(self.home):
            with patch("time.time", lambda: now):
                changes.accept(self.home, proposal, self._flags)
        self._cron = {job.id: job for job in read_jobs(self.home)}

    def run(self, job: GeneratedJob, now: float) -> None:
        job.advance(now)
        cron, is_eligible = self._cron[job.id], job.kind in ("watch", "mends") and not job.must_speak
        self.counts.update(runs=1, alerts=job.must_speak, eligible=is_eligible, opening_calls=len(job.opening()))
        lines = list(PreRun(self.home, job.id, self._flags, job, lambda: now).lines("", now)) if cron.script else []
        if lines[-1:] == [DO_NOT_WAKE]:
            self.counts.update(missed=job.must_speak, skipped=is_eligible, opening_calls_saved=len(job.opening()))
            return
        given = [call for call in job.opening() if f"\n$ {call[1].get('command')}" in lines]
        given += [("skill_view", {"name": name}) for name in cron.skills]
        self.counts["opening_calls_saved"] += len(given)
        message = with_script_output("\n".join(lines), job.prompt) if lines else job.prompt
        self._converse(job, message, list(job.agent_calls(given)))

    def _converse(self, job: GeneratedJob, message: str, calls: list[Call]) -> None:
        session = f"cron_{job.id}_{time.strftime('%Y%m%d_%H%M%S', time.gmtime(job.now))}"
        self._hooks.pre_llm_call(session, message)
        rows: list[tuple[str | None, ...]] = [("user", message, None, None)]
        for tool, arguments in calls:
            result = self._hooks.tool_execution(tool, arguments, lambda a, t=tool: job.call(t, a).text, session)  # type: ignore[misc]
            self._hooks.post_tool_call(tool, arguments, session)
            asked = json.dumps([{"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}])
            rows += [("assistant", None, asked, None), ("tool", result, None, "c")]
        answer = "Something to report." if job.must_speak else SILENT
        self.counts["notices"] += bool(self._hooks.transform_llm_output(answer, session))
        self.db.execute("INSERT INTO sessions VALUES (?, 'cron', ?)", (session, job.now))
        stored = [(session, *row, job.now) for row in [*rows, ("assistant", answer, None, None)]]
        self.db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", stored)


def simulate(hermes: ScratchHermes, runs: int, seed: int) -> dict[str, Any]:
    with closing(sqlite3.connect(hermes.home / "state.db")) as db:
        simulation, hour = Simulation(hermes, db, seed), 0
        while simulation.counts["runs"] < runs:
            now, hour = _START + 3600 * hour, hour + 1
            for job in simulation.jobs:
                simulation.run(job, now)
            if hour % (24 if hour <= 14 * 24 else 28 * 24) == 0:
                simulation.reflect(now + 1800)
    counts = simulation.counts
    return {
        **{name: counts[name] for name in ("runs", "alerts", "missed", "notices")},
        "opening_calls_saved": round(counts["opening_calls_saved"] / counts["opening_calls"], 3),
        "eligible_quiet_runs_skipped": round(counts["skipped"] / counts["eligible"], 3),
    }


def overhead(hermes: ScratchHermes) -> dict[str, float]:
    """The real script of the first job, whose one command does nothing."""
    (hermes.workspace / "check.sh").write_text("#!/bin/sh\necho fine\n")
    (hermes.workspace / "check.sh").chmod(0o755)
    script, walls, cpus = min((hermes.home / "scripts").iterdir()), [], []
    for _ in range(15):
        started, before = time.perf_counter(), os.times()
        printed = subprocess.check_output([sys.executable, script], env=hermes.environment(*FLAGS))
        walls.append(time.perf_counter() - started)
        cpus.append(sum(os.times()[2:4]) - sum(before[2:4]))
        if b"fine" not in printed:
            raise RuntimeError(f"the opening did not run: {printed!r}")
    return {"seconds": round(statistics.median(walls), 3), "cpu_seconds": round(statistics.median(cpus), 3)}


def measure(runs: int = RUNS, seed: int = SEED) -> dict[str, Any]:
    # In memory, or the commits of 200,000 receipts would take an hour.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        hermes = ScratchHermes(Path(folder), "http://127.0.0.1:9/v1")
        os.environ.update(hermes.environment(*FLAGS))
        return {**simulate(hermes, runs, seed), "script": overhead(hermes)}


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
