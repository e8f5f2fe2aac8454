"""How long `replay` takes on a synthetic history, and whether its memory grows with the history."""

import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from .timing import run_command

FILES = 2_000
# Turns in all, and turns in a session.
HISTORIES = {"1000_turns": (1_000, 20), "10000_turns": (10_000, 20), "10000_turns_in_one_session": (10_000, 10_000)}
_REQUESTS = (
    "What does {path} do?",
    "Fix the rounding in {name}, then run the tests",
    "Thanks, that helps",
    "{name}를 요약해줘",
    "Where is total_{number} defined?",
)
_TABLES = """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, cwd TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, tool_calls TEXT,
        tool_call_id TEXT, timestamp REAL);
    CREATE INDEX by_session ON messages (session_id, timestamp);
"""


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "project")
        for path in (workspace / _path(number) for number in range(FILES)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("total = 1\n")
        return {name: _replay(_history(Path(scratch, name), workspace, *size)) for name, size in HISTORIES.items()}


def _path(number: int) -> str:
    return f"package{number % 40}/module_{number}.py"


def _history(home: Path, workspace: Path, turns: int, per_session: int) -> Path:
    home.mkdir()
    with closing(sqlite3.connect(home / "state.db")) as db, db:
        db.executescript(_TABLES)
        for turn in range(turns):
            session = f"s{turn // per_session}"
            db.execute("INSERT OR IGNORE INTO sessions VALUES (?, 'cli', ?)", (session, str(workspace)))
            rows = [(session, *message, turn) for message in _messages(turn)]
            db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
    return home


def _messages(turn: int) -> Iterator[tuple[str, str | None, str | None, str | None]]:
    number, request = turn * 7 % FILES, _REQUESTS[turn % len(_REQUESTS)]
    path = _path(number)
    yield "user", request.format(path=path, name=Path(path).name, number=number), None, None
    if "{" in request:
        call = {"id": f"c{turn}", "function": {"name": "read_file", "arguments": json.dumps({"path": path})}}
        yield "assistant", None, json.dumps([call]), None
        yield "tool", json.dumps({"content": "1|total = 1\n" * 400}), None, f"c{turn}"
    yield "assistant", "Here is what I found.", None, None


def _replay(home: Path) -> dict[str, Any]:
    run = run_command(home, "replay", "--json")
    return {"turns": json.loads(run.output)["turns"], **run.times, "peak_mb": run.peak_mb}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
