"""Which of Hermes's stored conversations a process may be working on.

The history names no process. But Hermes tags its log lines with the conversation, and the kernel knows how far into
the log each process has written. A conversation counts for a session unless that rules it out.
"""

import json
import os
import re
import sqlite3
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...execution.installed.config_file import read_config, value_at
from ...planner.errors import PlannerError
from .processes import Process
from .scan import Hermes

# Hermes's own time limit for a model request. A turn that has been silent for longer has failed or waits for a person.
LONGEST_REQUEST_S = 30 * 60

_TAGGED_LINE = re.compile(rb"^\d{4}-[\d-]+ [\d:,]+ [A-Z]+ \[([^\]\n]+)\] .*\n", re.MULTILINE)
_LOG_TAIL_BYTES = 8 * 2**20
_LATEST_MESSAGES = """
    SELECT latest.session_id, began, latest.time, role != 'assistant' OR coalesce(tool_calls, '') NOT IN ('', '[]')
    FROM (
        SELECT session_id, min(timestamp) AS began, max(timestamp) AS time, max(id) AS id
        FROM messages GROUP BY session_id
    ) AS latest
    JOIN messages USING (id) WHERE latest.time >= ?"""
_BACKGROUND_STARTS = """
    SELECT session_id, max(timestamp) FROM messages
    WHERE session_id IN (SELECT value FROM json_each(?)) AND timestamp >= ?
        AND role = 'tool' AND content LIKE '%"Background process started"%' GROUP BY session_id"""


class SessionRecord(NamedTuple):
    id: str
    first_message: float
    last_message: float
    is_mid_turn: bool
    root: str
    """The conversation that it descends from, through subagents and compression."""
    source: str | None
    """Where that root was started: `cli`, `cron`, `telegram` and so on."""
    remote_command_started: float
    """When it last started a background command that may still run in a container or on another machine, or 0."""

    @property
    def is_in_background(self) -> bool:
        """Whether `/background` started it, beside the chat and in the same process."""
        return self.root.startswith("bg_")


class SessionHistory:
    def __init__(self, home: Path, since: float, backends: set[str | None]) -> None:
        """`backends` are the terminal backends that the sessions' environments name."""
        self._home, self._since, self._backends = home, since, backends
        self._database = home / "state.db"
        self._log = home / "logs" / "agent.log"

    def exists(self) -> bool:
        return self._database.exists()

    def conversations_of(self, session: Hermes, last_input: float) -> list[SessionRecord]:
        position = max(map(self._log_position, session.own_processes))
        mentions = self._last_mentions
        possible = [
            conversation
            for conversation in self._conversations.values()
            if conversation.last_message >= session.process.started and mentions.get(conversation.id, 0) <= position
        ]
        given = session.invocation.source, session.process.environment.get("HERMES_SESSION_SOURCE")
        sources = {"cli", "tui", None, *given}
        in_a_terminal = [each for each in possible if each.source in sources or each.root in session.process.argv]
        # If its own last line is the last word on a conversation, that is the one it is in.
        own = next((each for each in possible if mentions.get(each.id) == position), None)
        if own is None or own.is_in_background:
            return self._begun_in_time(in_a_terminal, last_input)
        beside = {each for each in in_a_terminal if each.is_in_background or each.remote_command_started}
        return [each for each in possible if each.root == own.root or each in beside]

    def _begun_in_time(self, possible: list[SessionRecord], last_sign: float) -> list[SessionRecord]:
        """The conversations that the session can have begun: soon after input, or after work that input waited for."""
        begun: set[str] = set()
        for each in sorted(possible, key=lambda each: each.first_message):
            # A root that is silent now may be old, so only one that is known to be late counts against its heirs.
            root = self._conversations.get(each.root)
            if root is None or root.first_message <= last_sign + LONGEST_REQUEST_S:
                begun.add(each.id)
                last_sign = max(last_sign, each.last_message)
        return [each for each in possible if each.id in begun]

    @cached_property
    def _conversations(self) -> dict[str, SessionRecord]:
        if not self.exists():
            return {}
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=ro", uri=True, timeout=2)) as db:
                latest = db.execute(_LATEST_MESSAGES, [self._since]).fetchall()
                origins = {row[0]: row[1:] for row in db.execute("SELECT id, parent_session_id, source FROM sessions")}
                started = dict(db.execute(_BACKGROUND_STARTS, [json.dumps([row[0] for row in latest]), self._since]))
            # Every Hermes of a home overwrites one list of running commands, so one that is missing may still run.
            remote = self._remote_commands() | (started if started and self._may_be_remote() else {})
            return {
                id: SessionRecord(id, float(began), float(at), bool(is_open), *_root(id, origins), remote.get(id, 0))
                for id, began, at, is_open in latest
            }
        except (sqlite3.Error, ValueError) as error:
            raise PlannerError(f"Hermes's history cannot be read ({error})") from error

    def _may_be_remote(self) -> bool:
        try:
            configured = value_at(read_config(self._home), "terminal.backend")
        except (ImportError, PlannerError):
            return True
        return any(backend not in (None, "", "local") for backend in (*self._backends, configured))

    def _remote_commands(self) -> dict[str, float]:
        """For each conversation, when its newest remote command started. Hermes lists them oldest first."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            commands = json.loads((self._home / "processes.json").read_bytes())
            return {each["session_key"]: float(each["started_at"]) for each in commands if each["pid_scope"] != "host"}
        return {}

    @cached_property
    def _last_mentions(self) -> dict[str, int]:
        """For each conversation, the offset at which its last line in the log ends."""
        with suppress(OSError), self._log.open("rb") as log:
            start = log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
            return {os.fsdecode(line[1]): start + line.end() for line in _TAGGED_LINE.finditer(log.read())}
        return {}

    def _log_position(self, process: Process) -> float:
        """Where the process's last write to the log ended. Infinite if unknown, which rules nothing out."""
        numbers = [number for number, file in process.files.items() if re.search(r"/logs/agent\.log(\.\d+)?$", file)]
        try:
            # Hermes reopens a rotated log before writing, so whoever holds an old one has written nothing since.
            current = [number for number in numbers if os.path.samefile(process.path(f"fd/{number}"), self._log)]
            positions = [int(process.text(f"fdinfo/{number}").split()[1]) for number in current]
        except (OSError, IndexError):
            return float("inf")
        # The TUI's screen writes no log, and is no agent. An agent that holds no log could be in any conversation.
        is_agent = any(file.endswith("/state.db") for file in process.files.values())
        return max(positions, default=float("inf") if is_agent and not numbers else 0)


def _root(conversation: str, origins: dict[str, tuple[str | None, str | None]]) -> tuple[str, str | None]:
    seen = {conversation}
    while (parent := origins.get(conversation, (None, None))[0]) in origins and parent not in seen:
        seen.add(conversation := str(parent))
    return conversation, origins.get(conversation, (None, None))[1]
