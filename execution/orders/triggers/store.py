"""Stores the triggers, the files that each has already seen, and the events that start orders, in triggers.db."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ....planner.errors import PlannerError
from ....planner.records import Record
from ...storage.home import data_folder
from ...storage.sqlite_file import LOCK_WAIT_S
from ...write.database import Database
from ...write.records import Order, OrderEvent

WEBHOOK = "webhook:"
_KEPT_S = 30 * 86_400
_MIGRATIONS = [
    [
        "CREATE TABLE triggers (id TEXT PRIMARY KEY, body TEXT)",
        "CREATE TABLE files (trigger TEXT, path BLOB, stamp, inode, is_kept_back, PRIMARY KEY (trigger, path))",
        """CREATE TABLE events (id TEXT PRIMARY KEY, trigger TEXT, delivery TEXT, time REAL, started REAL,
            is_done INTEGER DEFAULT 0, body TEXT, data TEXT, UNIQUE (trigger, delivery))""",
    ],
]


class TriggerError(PlannerError):
    pass


class Trigger(Record):
    id: str
    on: str
    """An absolute glob, or `webhook:` and the name of a route."""
    order: Order
    """What each event's order is copied from."""

    @property
    def is_webhook(self) -> bool:
        return self.on.startswith(WEBHOOK)


class SeenFile(NamedTuple):
    stamp: str
    inode: str


class StoredEvent(NamedTuple):
    id: str
    """Also the id of its latest order, which is how an event never has two at once."""
    event: OrderEvent
    data: str
    """For the model."""


class TriggerStore(Database):
    def __init__(self, home: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(data_folder(home) / "triggers.db", _MIGRATIONS, TriggerError, wait_s)

    def triggers(self) -> list[Trigger]:
        rows = self.query("SELECT body FROM triggers ORDER BY rowid")
        try:
            return [Trigger.model_validate_json(body) for (body,) in rows]
        except ValueError as error:
            raise TriggerError(f"a trigger in {self.path} is damaged; move the file away to start anew") from error

    def add(self, trigger: Trigger, present: Mapping[str, SeenFile]) -> None:
        """Stores a trigger. The same one again takes the new limits, and keeps what it has seen."""
        with self.transaction():
            if not self.query("SELECT 1 FROM triggers WHERE id = ?", trigger.id):
                self.note(trigger.id, present)
            self.execute("INSERT OR REPLACE INTO triggers VALUES (?, ?)", trigger.id, trigger.model_dump_json())

    def remove(self, id: str) -> None:
        with self.transaction():
            self.execute("DELETE FROM triggers WHERE id = ?", id)
            self.execute("DELETE FROM files WHERE trigger = ?", id)
            self.execute("DELETE FROM events WHERE trigger = ?", id)

    def seen(self, trigger: str) -> dict[str, SeenFile]:
        """The files that start no order as they are. One that an earlier release kept back is not among them."""
        rows = self.query("SELECT path, stamp, inode FROM files WHERE trigger = ? AND NOT is_kept_back", trigger)
        return {os.fsdecode(path): SeenFile(stamp, inode) for path, stamp, inode in rows}

    def note(self, trigger: str, files: Mapping[str, SeenFile], gone: Iterable[str] = ()) -> None:
        with self.transaction():
            for path, seen in files.items():
                self.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, 0)", trigger, os.fsencode(path), *seen)
            for path in gone:
                self.execute("DELETE FROM files WHERE trigger = ? AND path = ?", trigger, os.fsencode(path))

    def add_event(self, stored: StoredEvent, now: float, replacing: str | None = None) -> None:
        """Stores an event, unless it is a webhook that was delivered before."""
        event, columns = stored.event, "(id, trigger, delivery, time, body, data)"
        row = (stored.id, event.trigger, event.delivery, now, event.model_dump_json(), stored.data)
        with self.transaction():
            self.execute("DELETE FROM events WHERE id = ?", replacing)
            self.execute(f"INSERT OR IGNORE INTO events {columns} VALUES (?, ?, ?, ?, ?, ?)", *row)

    def waiting(self, trigger: str | None = None) -> list[str]:
        """The ids of the events that are not handled yet, those that were never tried first."""
        query = "SELECT id FROM events WHERE NOT is_done AND trigger = coalesce(?, trigger) ORDER BY started, rowid"
        return [id for (id,) in self.query(query, trigger)]

    def event(self, id: str) -> StoredEvent | None:
        rows = self.query("SELECT body, data FROM events WHERE id = ?", id)
        return next((StoredEvent(id, OrderEvent.model_validate_json(body), data) for body, data in rows), None)

    def order_for(self, trigger: str, delivery: str | None) -> str | None:
        rows = self.query("SELECT id FROM events WHERE trigger = ? AND delivery = ?", trigger, delivery)
        return rows[0][0] if rows else None

    def started_since(self, time: float) -> int:
        return len(self.query("SELECT 1 FROM events WHERE started >= ?", time))

    def orders_of(self, trigger: str) -> list[str]:
        """The ids of a trigger's orders, newest first."""
        query = "SELECT id FROM events WHERE trigger = ? AND started IS NOT NULL ORDER BY started DESC, rowid DESC"
        return [id for (id,) in self.query(query, trigger)]

    def mark_started(self, id: str, attempt: StoredEvent, now: float) -> None:
        row = (attempt.id, attempt.event.model_dump_json(), now, id)
        self.execute("UPDATE events SET id = ?, body = ?, started = ? WHERE id = ?", *row)
        self.execute("DELETE FROM events WHERE is_done AND started < ?", now - _KEPT_S)

    def mark_done(self, event: str) -> None:
        self.execute("UPDATE events SET is_done = 1, data = '' WHERE id = ?", event)
