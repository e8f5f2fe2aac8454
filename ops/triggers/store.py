"""triggers.db: the triggers, the files that each has already seen, and the events that start orders."""

import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from ...execution.storage.atomic import replace_file
from ...execution.storage.home import data_folder, make_private
from ...execution.storage.sqlite_file import LOCK_WAIT_S, SqliteFile, is_locked
from ...execution.write.records import Order, OrderEvent
from ...planner.errors import PlannerError, Refusal
from ...planner.records import Record

WEBHOOK = "webhook:"
MAX_WAITING_EVENTS = 500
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
    is_kept_back: bool = False
    """It changed while the trigger's own command ran, so it starts no order, and goes with the next."""


class StoredEvent(NamedTuple):
    id: str
    """Also the id of its order, which is how an event starts exactly one."""
    event: OrderEvent
    data: str
    """For the model."""


class TriggerStore(SqliteFile):
    def __init__(self, home: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(data_folder(home) / "triggers.db", _MIGRATIONS, TriggerError, wait_s)
        self._deferred = self.path.with_name("deferred-events")

    def triggers(self) -> list[Trigger]:
        return [
            Trigger.model_validate_json(body) for (body,) in self._query("SELECT body FROM triggers ORDER BY rowid")
        ]

    def add(self, trigger: Trigger, present: Mapping[str, SeenFile]) -> None:
        """The same trigger again takes the new limits, and keeps what it has seen."""
        with self.writing() as db:
            if not db.execute("SELECT 1 FROM triggers WHERE id = ?", [trigger.id]).fetchone():
                _note(db, trigger.id, present)
            db.execute("INSERT OR REPLACE INTO triggers VALUES (?, ?)", (trigger.id, trigger.model_dump_json()))

    def remove(self, id: str) -> None:
        with self.writing() as db:
            db.execute("DELETE FROM triggers WHERE id = ?", [id])
            db.execute("DELETE FROM files WHERE trigger = ?", [id])
            db.execute("DELETE FROM events WHERE trigger = ?", [id])

    def seen(self, trigger: str) -> dict[str, SeenFile]:
        rows = self._query("SELECT path, stamp, inode, is_kept_back FROM files WHERE trigger = ?", trigger)
        return {os.fsdecode(path): SeenFile(stamp, inode, bool(kept_back)) for path, stamp, inode, kept_back in rows}

    def note(
        self, trigger: str, files: Mapping[str, SeenFile], gone: Iterable[str], event: StoredEvent | None, now: float
    ) -> None:
        """At one stroke, so that after a crash the files are either still new or part of an event."""
        with self.writing() as db:
            _note(db, trigger, files)
            db.executemany(
                "DELETE FROM files WHERE trigger = ? AND path = ?", [(trigger, os.fsencode(p)) for p in gone]
            )
            if event:
                _add_event(db, event, now)

    def add_event(self, event: StoredEvent, now: float) -> None:
        """While another program has the database locked, the event waits in a file of its own."""
        try:
            self._insert(event, now)
        except TriggerError as error:
            if not is_locked(error) or len(self._deferred_files()) >= MAX_WAITING_EVENTS:
                raise
            make_private(self._deferred)
            text = TypeAdapter(StoredEvent).dump_json(event).decode()
            replace_file(self._deferred / f"{now:.6f}-{event.id}.json", text)

    def take_in_deferred(self, now: float) -> None:
        with suppress(PlannerError, FileNotFoundError):  # Still locked, no room yet, or another watcher is at it.
            for path in self._deferred_files():
                self._insert(TypeAdapter(StoredEvent).validate_json(path.read_bytes()), now, wait_s=0)
                path.unlink()

    def _deferred_files(self) -> list[Path]:
        return sorted(self._deferred.glob("[0-9]*.json"))

    def _insert(self, event: StoredEvent, now: float, wait_s: float | None = None) -> None:
        with self.writing(wait_s) as db:
            if db.execute("SELECT count(*) FROM events WHERE NOT is_done").fetchone()[0] >= MAX_WAITING_EVENTS:
                raise Refusal(f"{MAX_WAITING_EVENTS} events are waiting already")
            _add_event(db, event, now)

    def waiting(self, trigger: str | None = None) -> list[StoredEvent]:
        query = "SELECT id, body, data FROM events WHERE NOT is_done AND trigger = coalesce(?, trigger) ORDER BY rowid"
        return [StoredEvent(id, OrderEvent.model_validate_json(b), data) for id, b, data in self._query(query, trigger)]

    def started_since(self, time: float) -> int:
        return len(self._query("SELECT 1 FROM events WHERE started >= ?", time))

    def orders_of(self, trigger: str) -> list[str]:
        """Newest first."""
        query = "SELECT id FROM events WHERE trigger = ? AND started IS NOT NULL ORDER BY rowid DESC"
        return [id for (id,) in self._query(query, trigger)]

    def mark_started(self, event: str, now: float) -> None:
        with self.writing() as db:
            db.execute("UPDATE events SET started = ? WHERE id = ?", (now, event))
            db.execute("DELETE FROM events WHERE is_done AND started < ?", [now - _KEPT_S])

    def mark_done(self, event: str) -> None:
        with self.writing() as db:
            db.execute("UPDATE events SET is_done = 1, data = '' WHERE id = ?", [event])

    def _query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self.reading() as db:
            return db.execute(sql, parameters).fetchall() if db else []


def _note(db: sqlite3.Connection, trigger: str, files: Mapping[str, SeenFile]) -> None:
    rows = [(trigger, os.fsencode(path), *seen) for path, seen in files.items()]
    db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", rows)


def _add_event(db: sqlite3.Connection, stored: StoredEvent, now: float) -> None:
    """A webhook that is delivered again is the same event."""
    event = stored.event
    row = (stored.id, event.trigger, event.delivery, now, event.model_dump_json(), stored.data)
    db.execute("INSERT OR IGNORE INTO events (id, trigger, delivery, time, body, data) VALUES (?, ?, ?, ?, ?, ?)", row)
