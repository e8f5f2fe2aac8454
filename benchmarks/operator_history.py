"""Three weeks of a generated operator: seven cron jobs, four of them broken, and a Telegram chat, with prices."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from .jobs_world import MESSAGE_COLUMNS, REAL_SHAPES, SYSTEM, Job, Past, command, script, write_history

END = datetime(2026, 3, 23, 12, tzinfo=UTC)
DAYS = 21
_SYNC, _MONITOR, _BOARD, _HEALTH, _BACKUP, _SENSOR = REAL_SHAPES


def write_operator(home: Path, end: datetime = END, days: int = DAYS) -> None:
    start = end - timedelta(days=days)

    def backup(now: datetime, random: Random) -> Past:
        if now < end - timedelta(days=12):
            return _BACKUP.behave(now, random)
        return Past([script("backup.sh", "tar: /mnt/nas: Cannot open", random, 2)], "The backup ran.")

    def dearer(now: datetime, random: Random) -> Past:
        return Past([command(f"cat feed-{random.random()}", "news " * 900) for _ in range(9)], "News.")

    board, news = replace(_BOARD, minutes=60), Job("news", 360, "Sum up the news.", lambda *_: Past([], "News."))
    jobs = [
        board,
        replace(board, id="board2"),
        replace(_MONITOR, minutes=240),
        replace(_BACKUP, behave=backup),
        Job("digest", 1_440, "Write the digest.", lambda *_: Past([], None)),
        _SENSOR,
    ]
    runs = [(job, *run) for job in jobs for run in job.runs(days * 1_440 // job.minutes, 3, start)]
    runs += [(news, *run) for run in news.runs(4 * days - 22, 3, start)]
    edited = replace(news, prompt="Sum up the news from every feed.", behave=dearer)
    runs += [(edited, *run) for run in edited.runs(22, 3, end - timedelta(days=5.5))]
    write_history(home, sorted(runs, key=lambda run: run[1]))
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        present = {row[1] for row in db.execute("PRAGMA table_info(sessions)")}
        for column in {
            "api_call_count",
            "input_tokens",
            "output_tokens",
            "cache_read_tokens",
            "estimated_cost_usd",
        } - present:
            db.execute(f"ALTER TABLE sessions ADD {column}")
        _chat(db, start, days)
        db.execute("""UPDATE sessions SET api_call_count =
            (SELECT count(*) FROM messages WHERE session_id = sessions.id AND role = 'assistant')""")
        cold = "iif(source = 'cron', min(api_call_count, 1), api_call_count / 2)"
        each = "iif(source = 'cron', 13000, 45000)"
        db.execute(f"""UPDATE sessions SET output_tokens = 100 * api_call_count, input_tokens = {cold} * {each},
            cache_read_tokens = (api_call_count - {cold}) * {each}""")
        price = "(3 * input_tokens + 0.3 * cache_read_tokens + 15 * output_tokens) / 1e6"
        db.execute(f"UPDATE sessions SET estimated_cost_usd = {price}")


def _chat(db: sqlite3.Connection, start: datetime, days: int) -> None:
    """One conversation that never resets, as in a gateway."""
    row = ("20260302_120000_chat", SYSTEM, start.timestamp())
    db.execute(
        "INSERT INTO sessions (id, source, model, system_prompt, started_at) VALUES (?, 'telegram', 'm', ?, ?)", row
    )
    for turn in range(days * 3):
        tool, arguments = ("skill_view", {"name": "skill-7"}) if turn == 5 else ("terminal", {"command": f"./{turn}"})
        call = json.dumps([{"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}])
        rows = [
            ("user", f"Do thing {turn}.", None, None),
            ("assistant", None, call, None),
            ("tool", json.dumps({"output": "x" * (12_000 if turn % 4 == 0 else 500)}), None, "c"),
            ("assistant", "Done.", None, None),
        ]
        time = start.timestamp() + turn * 8 * 3_600
        db.executemany(
            f"INSERT INTO messages ({MESSAGE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", [(row[0], *r, time) for r in rows]
        )
