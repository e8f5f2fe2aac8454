"""Reads what `hermes sessions export` writes: a line of JSON for each session, and tells it from a state.db."""

import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ...planner.routines.runs import STEP_ID
from ..storage.text_files import bounded_lines
from .database import Database
from .rows import (
    SUMMARY,
    Damaged,
    HistoryError,
    MessageRow,
    MessageSize,
    Session,
    SessionRow,
    Usage,
    Wanted,
    message_row,
)

MAX_LINE_BYTES = 128 << 20


class _ExportedSession(SessionRow):
    messages: list[Any]


class Export:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = path.stat().st_size or 1
        self._done = 0.0

    @property
    def progress(self) -> float:
        return min(self._done / self._size, 1.0)

    def sessions(self, wanted: Wanted = lambda id: True, by_time: bool = False) -> Iterator[Session | Damaged]:
        if not by_time:
            yield from (found for _, found in self._lines() if isinstance(found, Damaged) or wanted(found.row.id))
            return
        with self._path.open("rb") as file:
            for _, start, id in self._starts:
                if wanted(id):
                    file.seek(start)
                    yield self._session(file.readline(), f"session {id}")

    def ids_by_time(self) -> list[str]:
        return [id for _, _, id in self._starts]

    def usage(self) -> Iterator[Usage]:
        for row in (found.row for _, found in self._lines() if isinstance(found, Session)):
            counts = row.model_dump(include=set(Usage.model_fields))
            yield Usage.model_validate(counts | {"prompt_chars": len(row.system_prompt or "")})

    def auxiliary_usage(self) -> Iterator[Usage]:
        return iter(())

    def message_sizes(self) -> Iterator[MessageSize]:
        for session in (found for _, found in self._lines() if isinstance(found, Session)):
            for row in (row for row in session.messages if isinstance(row, MessageRow)):
                text, is_step = str(row.content or ""), STEP_ID in str(row.tool_calls)
                yield MessageSize(session.row.id, row.role, row.timestamp, len(text), text.startswith(SUMMARY), is_step)

    @cached_property
    def _starts(self) -> list[tuple[float, int, str]]:
        """When each session started, where its line does, and its id. Hermes exports the newest first."""
        rows = ((start, found.row) for start, found in self._lines() if isinstance(found, Session))
        return sorted((row.started_at or 0, start, row.id) for start, row in rows)

    def _lines(self) -> Iterator[tuple[int, Session | Damaged]]:
        lines = sessions = start = 0
        with self._path.open("rb") as file:
            for number, line in enumerate(bounded_lines(file, MAX_LINE_BYTES), 1):
                if line.removeprefix(b"\xef\xbb\xbf").strip():
                    found = self._session(line, f"line {number}")
                    lines, sessions = lines + 1, sessions + isinstance(found, Session)
                    yield start, found
                self._done = start = file.tell()
        if lines and not sessions:
            raise HistoryError(
                f"{self._path} is neither a state.db nor UTF-8 with a session of JSON on each line; "
                "write one with `hermes sessions export FILE`"
            )

    def _session(self, line: bytes, place: str) -> Session | Damaged:
        if len(line) > MAX_LINE_BYTES:
            return Damaged(f"{place} (over {MAX_LINE_BYTES:,} bytes)")
        try:
            session = _ExportedSession.model_validate(json.loads(line.decode("utf-8-sig")))
        except (ValueError, RecursionError):
            return Damaged(place)
        return Session(session, self._messages(session.messages, place, len(line)))

    def _messages(self, messages: list[Any], place: str, size: int) -> Iterator[MessageRow | Damaged]:
        for number, raw in enumerate(messages, 1):
            self._done += size / len(messages)
            yield message_row(raw, f"message {number} on {place}")


Source = Database | Export


def open_history(home: Path, file: Path | None = None) -> Source:
    """Opens `file`, or else Hermes's state.db, which reads as empty until it exists.

    It is for commands only: inside Hermes, opening state.db as a plain file would drop SQLite's locks on it.
    """
    path = file or home / "state.db"
    if not (file or path.exists()):
        return Export(Path(os.devnull))
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise HistoryError(f"{path} {problem}; name Hermes's state.db or a file from `hermes sessions export`")
    with path.open("rb") as opened:
        return Database(path) if opened.read(16) == b"SQLite format 3\0" else Export(path)
