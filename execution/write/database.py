"""The SQLite file that holds actions, orders and the rungs of writes. Standard library only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ..home import make_private

LOCK_WAIT_S = 10.0
# The format's version is the number of migrations applied. `closed` says that the row's receipt is.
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


class Database:
    """Not for sharing between threads. Statements inside `transaction` use its connection."""

    def __init__(self, folder: Path, wait_s: float = LOCK_WAIT_S) -> None:
        self.path = folder / "queue.db"
        self._wait_s = wait_s
        self._open: sqlite3.Connection | None = None

    def query(self, sql: str, *parameters: object) -> list[Any]:
        if self._open:
            return self._open.execute(sql, parameters).fetchall()
        if not self.path.exists():
            return []
        with self._connect() as db:
            return db.execute(sql, parameters).fetchall() if self._version(db) else []

    def execute(self, sql: str, *parameters: object) -> None:
        with self.transaction():
            self.query(sql, *parameters)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._open:
            yield
            return
        if not self.path.exists():
            make_private(self.path.parent)
            self.path.touch(mode=0o600)
        with self._connect() as db:
            # Arguments may hold secrets, and are erased once an action is over.
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE")
            for version in range(self._version(db), len(_MIGRATIONS)):
                for statement in _MIGRATIONS[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
            self._open = db
            try:
                yield
            finally:
                self._open = None
            db.execute("COMMIT")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=self._wait_s, isolation_level=None)) as db:
                yield db
        except sqlite3.Error as error:
            raise QueueError(
                f"cannot use {self.path}: {error}; check the disk and the file's owner, or move a damaged file away"
            ) from error

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(_MIGRATIONS):
            raise QueueError(f"{self.path} has format {version}, from a newer release; upgrade hermes-planner")
        return version
