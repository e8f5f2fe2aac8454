"""The `session_search` capability, over the full-text index of Hermes's history."""

import os
import re
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import quote

from ...planner.calls import Arguments
from ...policy.secrets.redaction import may_hold_secret
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import Reader

if TYPE_CHECKING:
    from ..evidence.situation import Situation

MAX_WORDS = 12
MAX_EXCERPT_CHARS = 400
# Only what people and the agent said, in conversations that Hermes's own search would show. A message with an image
# may be stored behind a NUL, and then has no length.
_SAID = """
    m.role IN ('user', 'assistant') AND m.session_id != :session AND typeof(m.content) = 'text' AND length(m.content)
    AND (m.active = 1 OR m.compacted = 1) AND s.source NOT IN ('subagent', 'tool')"""
_COLUMNS = "SELECT m.session_id, m.role, m.timestamp, substr(m.content, 1, 20000)"
# As in Hermes, a job that says the same every hour must not crowd out what a person said.
_RANKED = f"""{_COLUMNS} FROM messages_fts JOIN messages m ON m.id = messages_fts.rowid
    JOIN sessions s ON s.id = m.session_id WHERE messages_fts MATCH :match AND {_SAID}
    ORDER BY s.source = 'cron', rank LIMIT 100"""
_LATEST = (
    f"{_COLUMNS} FROM messages m JOIN sessions s ON s.id = m.session_id WHERE {_SAID} ORDER BY m.id DESC LIMIT 100"
)


@dataclass
class SessionSearch:
    query: str = ""
    limit: int = field(default=3, metadata={"ge": 1, "le": 20})


def session_search(arguments: Arguments, access: Access) -> Finding:
    words = re.findall(r"\w+", arguments["query"])[:MAX_WORDS]
    # A prefix also finds a Korean word with its particle attached.
    parameters = {"match": " OR ".join(f'"{word}"*' for word in words), "session": access.session}
    # A confined reader cannot create the WAL's files. While there are none, the database alone is complete.
    mode = "mode=ro" if len(access.sources) > 1 else "immutable=1"
    try:
        with closing(sqlite3.connect(f"file:{quote(access.sources[0])}?{mode}", uri=True, timeout=0.05)) as db:
            db.set_progress_handler(access.out_of_time, 10_000)
            db.execute("PRAGMA temp_store = MEMORY")
            rows = db.execute(_RANKED if words else _LATEST, parameters).fetchall()
    except sqlite3.Error as error:
        raise Skip(f"Hermes's history could not be searched: {error}") from None
    best: dict[str, Passage] = {}
    for session, role, timestamp, content in rows:
        # Nobody chose these excerpts, and a secret's name may stand anywhere in its message.
        if session not in best and len(best) < arguments["limit"] and not may_hold_secret(content):
            day = time.strftime("%Y-%m-%d", time.gmtime(timestamp))
            best[session] = Passage(f"{day}, session {session}, {role}: {_excerpt(content, words)}")
    if not best:
        raise Skip("nothing found")
    return Finding(tuple(best.values()), "excerpts")


def _excerpt(content: str, words: list[str]) -> str:
    found = re.search("|".join(map(re.escape, words)), content, re.IGNORECASE)
    start = max(found.start() - MAX_EXCERPT_CHARS // 4, 0) if found else 0
    return " ".join(content[start : start + MAX_EXCERPT_CHARS].split())


def _history_files(situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    if not os.path.isfile(database := os.path.realpath(situation.home / "state.db")):
        raise Skip("there is no history yet")
    return Supplies(sources=[database, *filter(os.path.isfile, (f"{database}-wal", f"{database}-shm"))])


READERS = [
    Reader(
        name="session_search",
        arguments=SessionSearch,
        function=session_search,
        starting_rung="rehearse",
        tool="session_search",
        supply=_history_files,
        recorded=("query",),
    )
]
