"""Stores actions, approvals, trusted commands, orders and the rungs of writes in queue.db."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Generic, TypeVar

from ...planner.capabilities.tool_names import names_of
from ...planner.errors import PlannerError
from ...policy.authority.trust import WriteRung
from ..storage.sqlite_file import LOCK_WAIT_S, SqliteFile
from .records import Action, Order, TrustedCommand, WorkspaceApproval

Row = TypeVar("Row", Action, Order, TrustedCommand, WorkspaceApproval)
_COLUMNS = "(id TEXT PRIMARY KEY, owner TEXT, state TEXT, closed INTEGER DEFAULT 0, body TEXT)"
# `closed` says that the row's receipt is.
_MIGRATIONS = [
    [
        f"CREATE TABLE actions {_COLUMNS}",
        "CREATE TABLE orders (id TEXT PRIMARY KEY, owner TEXT UNIQUE, state TEXT, closed INTEGER DEFAULT 0, body TEXT)",
        "CREATE TABLE rungs (capability TEXT PRIMARY KEY, body TEXT)",
        "CREATE INDEX actions_by_owner ON actions (owner)",
        "CREATE INDEX actions_by_state ON actions (state)",
        "CREATE INDEX actions_by_closed ON actions (closed)",
    ],
    [f"CREATE TABLE approvals {_COLUMNS}", "CREATE INDEX approvals_by_owner ON approvals (owner)"],
    [f"CREATE TABLE commands {_COLUMNS}"],
]


class Database(SqliteFile):
    """A file for one thread. Statements inside `transaction` use its connection, and any other has its own."""

    _open: sqlite3.Connection | None = None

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


class QueueDatabase(Database):
    def __init__(self, folder: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(folder / "queue.db", _MIGRATIONS, PlannerError, wait_s)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        with super().reading() as db:
            if db:  # Only a writer migrates, and each later format added one table.
                for table in ("approvals", "commands")[self._version(db) - 1 :]:
                    db.execute(f"CREATE TEMP TABLE {table} {_COLUMNS}")
            yield db


class Table(Generic[Row]):
    """The records of one kind, each stored as JSON."""

    def __init__(self, db: QueueDatabase, name: str, shape: type[Row]) -> None:
        self._db, self._name = db, name
        self._shape: type[Row] = shape

    def add(self, row: Row) -> None:
        sql = f"INSERT INTO {self._name} (owner, state, body, id) VALUES (?, ?, ?, ?)"
        self._db.execute(sql, *self._columns(row))

    def where(self, condition: str, *parameters: object) -> list[Row]:
        rows = self._db.query(f"SELECT id, body FROM {self._name} WHERE {condition} ORDER BY rowid", *parameters)
        return [self._parse(*row) for row in rows]

    def ids(self, condition: str, *parameters: object) -> list[str]:
        return [id for (id,) in self._db.query(f"SELECT id FROM {self._name} WHERE {condition}", *parameters)]

    def count(self, condition: str, *parameters: object) -> int:
        return len(self.ids(condition, *parameters))

    def starting_with(self, prefix: str) -> list[Row]:
        start = prefix.strip().lower()
        return self.where("id >= ? AND id < ?", start, start + "~") if start.isascii() and start else []

    def find(self, prefix: str) -> Row:
        found, noun = self.starting_with(prefix), self._name.removesuffix("s")
        if len(found) != 1:
            problem = f"more than one {noun}'s id starts" if found else f"no {noun}'s id starts"
            raise PlannerError(f"{problem} with {prefix!r}; `queue` lists the ids")
        return found[0]

    def change(self, id: str, states: Collection[str] | None = None, **fields: Any) -> Row | None:
        """Changes a row at one stroke. It gives None, and changes nothing, unless the row is in one of `states`."""
        with self._db.transaction():
            row = self.find(id)
            if states is not None and row.state not in states:
                return None
            if isinstance(row, Action) and row.state == "running" != fields.get("state", "running"):
                fields["finished"] = time.time()
            row = row.replace(**fields)
            self._db.execute(
                f"UPDATE {self._name} SET owner = ?, state = ?, body = ? WHERE id = ?", *self._columns(row)
            )
            return row

    def mark_closed(self, id: str) -> None:
        self._db.execute(f"UPDATE {self._name} SET closed = 1 WHERE id = ?", id)

    def erase(self, field: str, condition: str = "1", *parameters: object) -> None:
        """Empties a text in those rows that meet the condition and whose receipts are closed."""
        filled = f"closed = 1 AND json_extract(body, '$.{field}') != '' AND ({condition})"
        self._db.execute(f"UPDATE {self._name} SET body = json_set(body, '$.{field}', '') WHERE {filled}", *parameters)

    def _columns(self, row: Row) -> tuple[object, ...]:
        return row.owner, row.state, json.dumps(row.model_dump()), row.id

    def _parse(self, id: str, body: str) -> Row:
        try:
            return self._shape.model_validate(json.loads(body))
        except (ValueError, TypeError) as error:
            raise PlannerError(f"row {id} of {self._db.path} is damaged; move the file away to start anew") from error


class RungTable:
    def __init__(self, db: QueueDatabase) -> None:
        self._db = db

    def of(self, capability: str) -> WriteRung:
        """A tool's rung, which is the lowest that it has under any of its names."""
        sql = "SELECT body FROM rungs WHERE capability = ?"
        bodies = [body for name in names_of(capability) for (body,) in self._db.query(sql, name)]
        found = [WriteRung.model_validate(json.loads(body)).at(time.time()) for body in bodies]
        return min(found, key=lambda stored: stored.rung != "propose", default=WriteRung())

    def all(self) -> dict[str, WriteRung]:
        """The rungs that a command has set."""
        return {name: self.of(name) for (name,) in self._db.query("SELECT capability FROM rungs ORDER BY 1")}

    def set(self, capability: str, stored: WriteRung) -> None:
        with self._db.transaction():
            for name in names_of(capability):
                self._db.execute("DELETE FROM rungs WHERE capability = ?", name)
            self._db.execute("INSERT INTO rungs VALUES (?, ?)", capability, json.dumps(stored.model_dump()))
