"""Reads state.db beside a running Hermes: in short queries, and without creating or changing a file."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...planner.routines.runs import STEP_ID
from .rows import (
    AUXILIARY,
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
    skills_index,
)

ROWS_AT_ONCE = 100
_SIZES_AT_ONCE = 5_000
_INVOKED = re.compile(r'The user has invoked the "([^"]+)" skill')
_ATTEMPTS = 5
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._connection: sqlite3.Connection | None = None
        self._idle_stamp: object = None
        self._by_time: list[tuple[int, str]] = []
        self.progress = 0.0

    def sessions(
        self, wanted: Wanted = lambda id: True, by_time: bool = False, since: float | None = None
    ) -> Iterator[Session | Damaged]:
        """The wanted sessions, in stored order unless `by_time`. With `since`, those that started then or later."""
        with self._reading():
            listed = (by_time and since is None and self._by_time) or self._listed(by_time, since)
            yield from self._sessions([number for number, id in listed if wanted(id)])

    def ids_by_time(self) -> list[str]:
        """All sessions' ids, oldest first. Later readings by time keep to these sessions."""
        with self._reading():
            self._by_time = self._listed(by_time=True, since=None)
        return [id for _, id in self._by_time]

    def usage(self) -> Iterator[Usage]:
        """What every session used. No message is read."""
        with self._reading():
            prompt, indexes = self._system_prompt(), {0: 0}
            size = f"coalesce(length(CAST({prompt} AS BLOB)), 0) AS prompt_chars"
            for row in self._paged("sessions", f"{self._columns('sessions', Usage.model_fields, 'id')}, {size}"):
                if (chars := row["prompt_chars"]) not in indexes:  # Prompts of one length are taken to list the same.
                    found = self._query(f"SELECT {prompt} FROM sessions WHERE rowid = ?", row[0])
                    indexes[chars] = sum(len(skills_index(_text(text))) for (text,) in found)
                yield from _valid([{**row, "index_chars": indexes[chars]}])

    def auxiliary_usage(self) -> Iterator[Usage]:
        with self._reading():
            if "task" in self._present("session_model_usage"):
                counts = self._columns("session_model_usage", Usage.model_fields, needed="task")
                named = f"session_id AS id, '{AUXILIARY}' || task AS source, last_seen AS started_at"
                yield from _valid(self._paged("session_model_usage", f"{named}, {counts}", "task != ''"))

    def message_sizes(self) -> Iterator[MessageSize]:
        """The size of every message, in stored order."""
        with self._reading():
            calls, time = (
                name if name in self._present("messages") else "NULL" for name in ("tool_calls", "timestamp")
            )
            chars = f"coalesce(length(content), 0) + coalesce(length({calls}), 0)"
            marks = f"""substr(content, 1, {len(SUMMARY)}) = '{SUMMARY}', instr({calls}, '"{STEP_ID}')"""
            columns = f"session_id, role, CAST({time} AS REAL), {chars}, {marks}"
            for _, session, role, *rest in self._paged(
                "messages", columns, "typeof(session_id) || typeof(role) = 'texttext'"
            ):
                yield MessageSize(session.decode(errors="replace"), role.decode(errors="replace"), *rest)

    def used_on(self, source: str) -> tuple[set[str], set[str]]:
        """The tools that its sessions have ever called, and the skills that they have loaded."""
        tools, skills = set[str](), set[str]()
        said = "role IN ('assistant', 'user') AND session_id IN (SELECT id FROM sessions WHERE source = ?)"
        with self._reading():
            for _, calls, text in self._paged("messages", "tool_calls, iif(role = 'user', content, '')", said, source):
                calls = _text(calls).replace("\\", "")
                tools.update(re.findall(r'"name": ?"([^"]+)"', calls))
                skills.update(re.findall(r'"name": ?"(?:[^"]*[/:])?([^"]+)"', calls), _INVOKED.findall(_text(text)))
        return tools, skills

    def _paged(self, table: str, columns: str, condition: str = "1", *parameters: object) -> Iterator[sqlite3.Row]:
        """Reads a table a few rows at a time, and passes over a damaged page."""
        (first, last), *_ = self._query(f"SELECT min(rowid), max(rowid) FROM {table}")
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid BETWEEN ? AND ? AND {condition} ORDER BY rowid"
        for start in range(first or 0, (last or 0) + 1, _SIZES_AT_ONCE):
            yield from self._unless_damaged(query, start, start + _SIZES_AT_ONCE - 1, *parameters) or ()

    def _system_prompt(self) -> str:
        """The SQL for a session's system prompt. Later releases store each prompt once, in a table of its own."""
        if self._present("system_prompts"):
            return "coalesce(system_prompt, (SELECT prompt FROM system_prompts WHERE hash = system_prompt_hash))"
        return "system_prompt" if "system_prompt" in self._present("sessions") else "NULL"

    def _present(self, table: str) -> set[str]:
        return {row["name"].decode(errors="replace") for row in self._query(f"PRAGMA table_info({table})")}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        named = self._path
        with ExitStack() as cleanup:
            try:
                if self._sibling("-wal").exists() and not self._sibling("-shm").exists():
                    self._work_on_a_copy(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
                cleanup.callback(self._close)
                yield
            except sqlite3.Error as error:
                raise HistoryError(f"{named} cannot be read: {error}; try again, or replay an export") from error
            finally:
                self._path = named

    def _listed(self, by_time: bool, since: float | None) -> list[tuple[int, str]]:
        """Each session's row number and id. Indexes alone answer these queries, and a row can be large."""
        has_times = "started_at" in self._columns("sessions", SessionRow.model_fields, needed="id")
        later = ("WHERE started_at >= ?", since) if since is not None else ("",)
        rows = self._query(f"SELECT rowid, CAST(coalesce(id, '') AS TEXT) FROM sessions {later[0]}", *later[1:])
        ids = {number: id.decode(errors="replace") for number, id in rows}
        if not (by_time and has_times):
            return sorted(ids.items())
        times = self._query(f"SELECT started_at, rowid FROM sessions {later[0]} ORDER BY 1, 2", *later[1:])
        return [(number, ids[number]) for _, number in times if number in ids]

    def _sessions(self, chosen: list[int]) -> Iterator[Session | Damaged]:
        session_columns = self._columns("sessions", SessionRow.model_fields, needed="id")
        message_columns = self._columns("messages", MessageRow.model_fields, needed="role")
        session_columns = session_columns.replace("system_prompt", f"{self._system_prompt()} AS system_prompt")
        for start in range(0, len(chosen), ROWS_AT_ONCE):
            page = chosen[start : start + ROWS_AT_ONCE]
            rows = self._query(f"SELECT rowid, {session_columns} FROM sessions WHERE rowid IN ({str(page)[1:-1]})")
            for done, row in enumerate(sorted(rows, key=lambda row: page.index(row[0])), start + 1):
                self.progress = done / len(chosen)
                try:
                    session = SessionRow.model_validate(dict(row))
                except ValidationError:
                    yield Damaged(f"row {row[0]} of sessions")
                else:
                    yield Session(session, self._messages(session.id, message_columns))

    def _messages(self, session: str, columns: str) -> Iterator[MessageRow | Damaged]:
        few = f"SELECT id FROM messages WHERE session_id = ? LIMIT {ROWS_AT_ONCE}"
        rows = self._unless_damaged(f"SELECT id, {columns} FROM messages WHERE id IN ({few}) ORDER BY id", session)
        if rows is not None and len(rows) < ROWS_AT_ONCE:  # Most sessions take this one query.
            yield from _message_rows(rows)
            return
        listed = self._unless_damaged("SELECT id FROM messages WHERE session_id = ? ORDER BY id", session)
        if listed is None:
            yield Damaged(f"the messages of session {session}")
        ids = [row[0] for row in listed or ()]
        del listed
        for start in range(0, len(ids), ROWS_AT_ONCE):
            yield from self._fetch(ids[start : start + ROWS_AT_ONCE], columns)

    def _fetch(self, ids: Sequence[int], columns: str) -> Iterator[MessageRow | Damaged]:
        marks = ",".join("?" * len(ids))
        rows = self._unless_damaged(f"SELECT id, {columns} FROM messages WHERE id IN ({marks}) ORDER BY id", *ids)
        if rows is not None:
            yield from _message_rows(rows)
        elif len(ids) == 1:
            yield Damaged(f"message {ids[0]}")
        else:
            yield from (message for one in ids for message in self._fetch([one], columns))

    def _columns(self, table: str, wanted: dict[str, Any], needed: str) -> str:
        """The wanted columns that this table has, since releases of Hermes differ."""
        present = self._present(table)
        if needed not in present:
            raise HistoryError(f"{self._path} has no table of {table}; name Hermes's state.db or an export")
        return ", ".join(name for name in wanted if name in present)

    def _unless_damaged(self, sql: str, *parameters: object) -> list[sqlite3.Row] | None:
        try:
            return self._query(sql, *parameters)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                raise
            return None

    def _query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Runs a query. An idle database is read without locks, so it runs again if Hermes came meanwhile."""
        for _ in range(_ATTEMPTS):
            try:
                rows = self._open().execute(sql, parameters).fetchall()
                if not self._was_disturbed():
                    return rows
            except sqlite3.DatabaseError:
                if not self._was_disturbed():
                    raise
            self._close()
        raise sqlite3.OperationalError("it keeps changing")

    def _open(self) -> sqlite3.Connection:
        if not self._connection:
            # Plain `mode=ro` would create the WAL's two files and leave them behind, and would write to the second.
            in_use = self._sibling("-shm").exists()
            self._idle_stamp = None if in_use else self._stamp()
            mode = "mode=ro&readonly_shm=1" if in_use else "immutable=1"
            self._connection = sqlite3.connect(f"{self._path.as_uri()}?{mode}", uri=True, timeout=10)
            self._connection.row_factory = sqlite3.Row
            self._connection.text_factory = bytes  # Bad UTF-8 must cost one row, not the query.
        return self._connection

    def _was_disturbed(self) -> bool:
        return self._idle_stamp is not None and self._idle_stamp != self._stamp()

    def _stamp(self) -> object:
        status = os.stat(self._path)
        return status.st_mtime_ns, status.st_size, os.access(f"{self._path}-shm", os.F_OK)

    def _work_on_a_copy(self, folder: Path) -> None:
        """Goes on with a copy. A backup may hold a WAL without its index, which SQLite would have to write."""
        copy = folder / "state.db"
        with suppress(FileNotFoundError):  # Hermes was just closing it, so the database alone is complete.
            shutil.copyfile(self._sibling("-wal"), f"{copy}-wal")
        self._path = Path(shutil.copyfile(self._path, copy))
        self._sibling("-shm").touch()

    def _sibling(self, suffix: str) -> Path:
        return Path(f"{self._path}{suffix}")

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _message_rows(rows: Sequence[sqlite3.Row]) -> Iterator[MessageRow | Damaged]:
    names = rows[0].keys() if rows else []
    for row in rows:
        # Most columns are empty, and a default needs no validation.
        given = {name: value for name, value in zip(names, row, strict=True) if value is not None}
        yield message_row(given, f"message {row[0]}")


def _valid(rows: Iterable[sqlite3.Row | dict[str, Any]]) -> Iterator[Usage]:
    for row in rows:
        with suppress(ValidationError):
            yield Usage.model_validate(dict(row))


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else ""
