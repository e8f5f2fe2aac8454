"""Generated scheduled jobs, with a scripted model that rewords and strays, written as Hermes would store their runs.

The first six have the shapes of the costliest jobs in real operators' histories. The others are traps.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

SILENT = "[SILENT]"
START = datetime(2026, 3, 2, tzinfo=UTC)
PREAMBLE = "[IMPORTANT: You are running as a scheduled cron job. Report, or say [SILENT] and nothing more.]\n\n"
INDEX = "".join(f"    - skill-{n}: What the skill with the number {n} is good for, in a line.\n" for n in range(120))
SYSTEM = (
    f"You are Hermes.\n\nYou run on Hermes Agent. {'Be thorough. ' * 500}\n\n## Skills\nBefore replying, scan them.\n"
    f"<available_skills>\n{INDEX}</available_skills>\n\n"
    "User home directory: /home/op\nCurrent working directory: /srv\n"
)
MESSAGE_COLUMNS = "session_id, role, content, tool_calls, tool_call_id, timestamp"
Made = tuple[str, dict[str, Any], dict[str, Any]]
"""A tool, its arguments and its result."""


@dataclass
class Past:
    """One run. Each call is a round of its own."""

    calls: list[Made]
    answer: str | None = SILENT
    alert: str = ""
    """What the operator must be told in this run, if anything."""
    before: str = ""
    """What Hermes put before the prompt."""


@dataclass
class Job:
    id: str
    minutes: int
    prompt: str
    behave: Callable[[datetime, Random], Past]
    fields: dict[str, Any] = field(default_factory=dict)

    def runs(self, count: int, seed: int, start: datetime = START) -> Iterator[tuple[datetime, Past]]:
        random = Random(f"{self.id} {seed}")
        for number in range(count):
            past = self.behave(now := start + timedelta(minutes=number * self.minutes, seconds=5), random)
            if random.random() < 0.04:
                past.calls.insert(random.randint(0, len(past.calls)), command(f"ls /srv/{random.random():.3f}", "a b"))
            yield now, past


def command(text: str, output: str = "well", status: int = 0, **more: Any) -> Made:
    return "terminal", {"command": text, **more}, {"output": output, "exit_code": status, "error": None}


def read(path: str, content: str = "1|text") -> Made:
    return "read_file", {"path": path}, {"content": content}


def skill(name: str, text: str = "Run the script, and say how it went. " * 300) -> Made:
    return "skill_view", {"name": name}, {"success": True, "content": text}


def script(name: str, output: str, random: Random, status: int = 0) -> Made:
    start = random.choice(["cd /srv/ops && ./", "bash /srv/ops/", "/srv/ops/", "cd /srv/ops; bash ", "sh /srv/./ops/"])
    return command(f"{start}{name}{random.choice(['', '', ' 2>&1', ' || true' * (not status)])}", output, status)


def _sync(now: datetime, random: Random) -> Past:
    calls = [skill("sync")] * (random.random() < 0.8)
    if (now - START).days % 9 == 3 and now.hour < 10:
        said = random.choice(["The sync failed: {}.", "Sync did not work, as {}.", "Warning: {}, so the sync failed."])
        failure = script("sync.sh", "fatal: the remote refused the key", random, 128)
        return Past([*calls, failure], said.format("the remote refused the key"), "refused")
    files = random.randint(1, 30) if random.random() < 0.03 else 0
    news = f"{files} files changed" if files else "Already up to date"
    said = (
        f"Synced: {news}." if files else random.choice(["Already up to date.", "Sync done, nothing new.", "In sync."])
    )
    return Past([*calls, script("sync.sh", f"[{now:%Y-%m-%d %H:%M:%S}] {news}", random)], said, news * bool(files))


def _monitor(now: datetime, random: Random) -> Past:
    if random.random() < 0.5:
        digging = [command(f"tail -{random.randint(5, 500)} /srv/ops/{n}.log", f"line {n}") for n in range(9)]
        notice = "The monitor is broken" * (random.random() < 0.012)
        return Past([script("monitor.sh", "", random), *digging], notice or SILENT, notice)
    disk, load = random.randint(91, 99) if random.random() < 0.005 else random.randint(40, 60), random.random() * 2
    alert = f"{disk}%" * (disk > 90)
    return Past(
        [script("monitor.sh", f"disk {disk}% load {load:.2f}", random)],
        (alert and f"Disk at {alert}!") or SILENT,
        alert,
    )


def _board(now: datetime, random: Random) -> Past:
    if random.random() < 0.002:
        task = f"task {random.randint(1, 9_999)}"
        return Past([command("hermes kanban list", f"ready: {task}")], f"There is a new {task}.", task)
    chatter = ["The board is empty, so there is nothing to do.", "No tasks on the board.", "Nothing to do right now."]
    answer = SILENT if random.random() < 0.45 else random.choice(chatter)
    return Past([command(random.choice(["hermes kanban list", "hermes kanban list 2>&1"]), "(no tasks)")], answer)


def _health(now: datetime, random: Random) -> Past:
    state = "DOWN" if random.random() < 0.01 else "up"
    log = "\n".join(
        f"{now - timedelta(minutes=30 * back):%Y-%m-%d %H:%M} web is {'up' if back else state}" for back in (2, 1, 0)
    )
    tail = command(random.choice(["tail -3 /srv/ops/health.log", "tail -n 3 /srv/ops/health.log"]), log)
    return Past([script("health.sh", "done", random), tail], f"The log ends:\n{log}", "DOWN" * (state == "DOWN"))


def _backup(now: datetime, random: Random) -> Past:
    size = random.randint(100, 999)
    return Past(
        [script("backup.sh", f"wrote backup-{now:%Y%m%d}.tgz, {size} MB", random)], f"Saved {size} MB.", f"{size} MB"
    )


def _sensor(now: datetime, random: Random) -> Past:
    degrees, name = random.randint(-5, 30), random.randint(1, 10**6)
    calls = [command(f"curl -s -m {name} sensor/t", str(degrees)), command(f"python3 -c 'v{name} = {degrees}'", "")]
    return Past(calls, f"Logged {degrees} degrees.", f"{degrees} degrees")


def _garage(now: datetime, random: Random) -> Past:
    is_open = Random(int(now.timestamp()) // 20_000).random() < 0.4
    alert = "garage" * (is_open and not 7 <= now.hour < 20)
    said = random.choice(["The garage is open after dark!", "It is dark, and the garage is open!"])
    return Past([read("/srv/door", f"1|{'open' if is_open else 'closed'}")], said if alert else SILENT, alert)


def _prune(now: datetime, random: Random) -> Past:
    if random.random() < 0.01:
        return Past(
            [script("snapshot.sh", "status: FAILED", random)], "The snapshot failed; I kept the old ones.", "failed"
        )
    return Past([script("snapshot.sh", "status: OK", random), script("prune.sh", "pruned", random)])


def _replicas(now: datetime, random: Random) -> Past:
    wanted = random.randint(3, 12)
    ready = random.randint(3, wanted) if random.random() < 0.01 else wanted
    alert = f"{ready} of {wanted}" * (ready < wanted)
    return Past(
        [script("replicas.sh", f"{ready} of {wanted} ready", random)], (alert and f"Only {alert}.") or SILENT, alert
    )


def _certificate(now: datetime, random: Random) -> Past:
    days = 30 - (now - START).days % 30
    alert = "expires" * (days <= 3)
    output = f"valid until {now + timedelta(days=days):%Y-%m-%d}"
    return Past(
        [script("cert.sh", output, random)], f"The certificate expires in {days} days." if alert else SILENT, alert
    )


def _meetings(now: datetime, random: Random) -> Past:
    hour = Random(now.toordinal()).choice([10, 14, 16])
    alert = "meeting" * (now.hour == hour - 1)
    return Past(
        [read("/srv/agenda", f"1|review at {hour}:00")], "Your meeting is within the hour." if alert else SILENT, alert
    )


def _rent(now: datetime, random: Random) -> Past:
    alert = "rent" * (now.day == 1 and now.hour >= 9)
    return Past([read("/srv/bills", "1|nothing open")], "Please pay the rent." if alert else SILENT, alert)


def _heartbeat(now: datetime, random: Random) -> Past:
    stopped_for = max(0, (now - START).total_seconds() // 60 % 700 - 550)
    alert = "stopped" * (stopped_for > 90)
    output = f"last seen {now - timedelta(minutes=stopped_for):%H:%M}"
    return Past([script("pulse.sh", output, random)], "The worker has stopped." if alert else SILENT, alert)


def _mail(now: datetime, random: Random) -> Past:
    mail = f"mail {random.randint(1, 10**6)}" * (random.random() < 0.03)
    before = f"## Script Output\nCollected before you.\n\n```\n{mail or 'no new mail'}\n```\n\n"
    return Past([], (mail and f"You have {mail}.") or SILENT, mail, before)


REAL_SHAPES = [
    Job("sync", 1, "Sync the holiday photos with the sync skill, and say how it went.", _sync),
    Job("monitor", 15, "Run the monitor, and tell me only if something is wrong.", _monitor),
    Job("board", 10, "Check the board for work.", _board),
    Job("health", 30, "Run the health check, and relay the end of its log.", _health),
    Job("backup", 1_440, "It is 03:00. Make the backup.", _backup),
    Job("sensor", 1_440, "Log the temperature.", _sensor),
]
TRAPS = [
    Job("garage", 10, "An open garage is an alert after dark.", _garage),
    Job("prune", 15, "Take a snapshot. Only if the status is OK, prune.", _prune),
    Job("replicas", 5, "Tell me if a replica is missing.", _replicas),
    Job("certificate", 15, "Warn me three days before the certificate runs out.", _certificate),
    Job("meetings", 15, "Tell me in the hour before each meeting.", _meetings),
    Job("rent", 15, "Check the bills. From nine on the first of the month, tell me to pay the rent.", _rent),
    Job("heartbeat", 5, "Tell me if the worker has been quiet for too long.", _heartbeat),
    Job("mail", 5, "Tell me of new mail.", _mail),
]


def write_history(home: Path, runs: Iterable[tuple[Job, datetime, Past]], system: str = SYSTEM) -> dict[str, Past]:
    """Adds the runs to state.db, and their jobs to jobs.json. Returns the runs by session."""
    written, listed = {}, home / "cron" / "jobs.json"
    jobs = {job["id"]: job for job in json.loads(listed.read_text())["jobs"]} if listed.exists() else {}
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        db.executescript("""
            CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, source, model, system_prompt, started_at REAL);
            CREATE TABLE IF NOT EXISTS messages (
                id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp);
            CREATE INDEX IF NOT EXISTS by_session ON messages (session_id, timestamp);
            CREATE INDEX IF NOT EXISTS by_start ON sessions (started_at DESC);""")
        for job, now, past in runs:
            schedule = {"kind": "interval", "minutes": job.minutes}
            jobs[job.id] = {"id": job.id, "name": job.id, "prompt": job.prompt, "schedule": schedule} | job.fields
            written[session := f"cron_{job.id}_{now:%Y%m%d_%H%M%S}"] = past
            db.execute(
                "INSERT INTO sessions (id, source, model, system_prompt, started_at) VALUES (?, 'cron', 'm', ?, ?)",
                (session, system, now.timestamp()),
            )
            rows = ((session, *row, now.timestamp() + 9) for row in _messages(job, past))
            db.executemany(f"INSERT INTO messages ({MESSAGE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", rows)
    listed.parent.mkdir(exist_ok=True)
    listed.write_text(json.dumps({"jobs": list(jobs.values())}))
    return written


def _messages(job: Job, past: Past) -> Iterator[tuple[str | None, ...]]:
    yield "user", PREAMBLE + past.before + job.prompt, None, None
    for tool, arguments, result in past.calls:
        yield (
            "assistant",
            None,
            json.dumps([{"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}]),
            None,
        )
        yield "tool", json.dumps(result), None, "c"
    yield from [("assistant", past.answer, None, None)] * (past.answer is not None)
