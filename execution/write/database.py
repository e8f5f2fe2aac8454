"""The SQLite file that holds actions, orders and the rungs of writes. Standard library only."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ..storage.sqlite_file import LOCK_WAIT_S, SqliteFile

# `closed` says that the row's receipt is.
_MIGRATIONS = [
    [
        "CREATE TABLE actions (id TEXT PRIMARY KEY, owner TEXT, state TEXT, closed INTEGER DEFAULT 0, body TEXT)",
        "CREATE TABLE orders (id TEXT PRIMARY KEY, owner TEXT UNIQUE, state TEXT, closed INTEGER DEFAULT 0, body TEXT)",
        "CREATE TABLE rungs (capability TEXT PRIMARY KEY, body TEXT)",
        "CREATE INDEX actions_by_owner ON actions (owner)",
        "CREATE INDEX actions_by_state ON actions (state)",
        "CREATE INDEX actions_by_closed ON actions (closed)",
    ],
]


class QueueError(PlannerError):
    pass


class QueueDatabase(SqliteFile):
    """Not for sharing between threads. Statements inside `transaction` use its connection."""

    def __init__(self, folder: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(folder / "queue.db", _MIGRATIONS, QueueError, wait_s)
        self._open: sqlite3.Connection | None = None

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with nullcontext(self._open) if self._open else self.reading() as db:
            return db.execute(sql, parameters).fetchall() if db else []

    def execute(self, sql: str, *parameters: object) -> None:
        with self.transaction():
            self.query(sql, *parameters)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._open:
            yield
            return
        try:
            with self.writing() as self._open:
                yield
        finally:
            self._open = None
