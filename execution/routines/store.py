"""routines.db: the routines that a person accepted, what each has learned, and which runs it answered."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from ...planner.errors import PlannerError
from ...planner.routines.evidence import DAY_S, Experience, Sample
from ...planner.routines.routine import Routine
from ...planner.routines.runs import Handling
from ..storage.home import data_folder
from ..storage.sqlite_file import LOCK_WAIT_S, SqliteFile

FORGET_AFTER_S = 90 * DAY_S
"""A situation that has not come up for so long starts from nothing."""
_MIGRATIONS = [
    [
        "CREATE TABLE routines (job TEXT PRIMARY KEY, accepted REAL NOT NULL, body TEXT NOT NULL, progress TEXT)",
        "CREATE TABLE evidence (job TEXT, situation TEXT, last REAL, samples TEXT, PRIMARY KEY (job, situation))",
        "CREATE INDEX evidence_by_age ON evidence (job, last)",
        "CREATE TABLE runs (session TEXT PRIMARY KEY, handling TEXT NOT NULL) WITHOUT ROWID",
    ]
]


class RoutineError(PlannerError):
    pass


class AcceptedRoutine(Routine):
    id: str
    job: str
    name: str
    scripts: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each step, the digest of each file that it runs, as it was when a person accepted."""
    accepted: float
    first_accepted: float
    """When the job first had a routine. Savings are measured from then."""
    removed: float | None = None


@dataclass
class Progress(Experience):
    """A routine's experience, and how far it has read the history."""

    read_until: float = 0
    """The start of the last session that it has learned from."""
    notices: list[tuple[float, str]] = field(default_factory=list)
    """What the operator was told, and when."""


class _StoredSamples(dict[str, list[Sample]]):
    """The samples of each situation, read when first looked up, since a run needs only a few."""

    def __init__(self, read: Callable[[str], list[Sample]]) -> None:
        self._read = read
        self.last_stored: dict[str, list[Sample]] = {}

    def __missing__(self, situation: str) -> list[Sample]:
        self[situation] = samples = self._read(situation)
        self.last_stored[situation] = samples[-1:]
        return samples


class RoutineStore(SqliteFile):
    def __init__(self, home: Path, wait_s: float = LOCK_WAIT_S) -> None:
        super().__init__(data_folder(home) / "routines.db", _MIGRATIONS, RoutineError, wait_s)

    def routines(self) -> dict[str, AcceptedRoutine]:
        """The accepted routines by job, with those that were removed."""
        return {job: self._routine(body) for job, body in self._query("SELECT job, body FROM routines ORDER BY job")}

    def load(self, job: str) -> tuple[AcceptedRoutine, Progress] | None:
        """A job's routine and progress. None if it has none, or a removed one with nothing left to hand over."""

        def read(situation: str) -> list[Sample]:
            rows = self._query("SELECT samples FROM evidence WHERE job = ? AND situation = ?", job, situation)
            return [Sample(time, tuple(numbers), *rest) for row in rows for time, numbers, *rest in json.loads(row[0])]

        for body, progress in self._query(
            "SELECT body, progress FROM routines WHERE job = ? AND progress NOTNULL", job
        ):
            return self._routine(body), Progress(**json.loads(progress), samples=_StoredSamples(read))
        return None

    def handling_of(self, session: str) -> Handling:
        return next((row[0] for row in self._query("SELECT handling FROM runs WHERE session = ?", session)), "")

    def handlings(self) -> dict[str, Handling]:
        return dict(self._query("SELECT session, handling FROM runs"))

    def put(self, routine: AcceptedRoutine, progress: Progress | None = None) -> None:
        """Stores what a person granted. A `progress` replaces all that was learned."""
        with self.writing() as db:
            db.execute(
                "INSERT OR REPLACE INTO routines VALUES (?1, ?2, ?3, (SELECT progress FROM routines WHERE job = ?1))",
                (routine.job, routine.accepted, routine.model_dump_json()),
            )
            if progress:
                db.execute("DELETE FROM evidence WHERE job = ?", [routine.job])
                _save(db, routine, progress)

    def save(self, routine: AcceptedRoutine, progress: Progress, session: str, handling: Handling) -> None:
        """Stores what a run has learned. It can never change what the routine was granted."""
        with self.writing() as db:
            _save(db, routine, progress)
            if handling:
                db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (session, handling))

    def forget(self, routine: AcceptedRoutine) -> None:
        """Deletes what a removed routine had learned."""
        with self.writing() as db:
            if db.execute(_SET_PROGRESS, (None, routine.job, routine.accepted)).rowcount:
                db.execute("DELETE FROM evidence WHERE job = ?", [routine.job])

    def _routine(self, body: str) -> AcceptedRoutine:
        try:
            return AcceptedRoutine.model_validate_json(body)
        except ValidationError as error:
            raise RoutineError(f"{self.path} is damaged; move it away, and accept the routines again") from error

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        with self.reading() as db:
            return db.execute(sql, parameters).fetchall() if db else []


# A run that began before a new acceptance must not write over it.
_SET_PROGRESS = "UPDATE routines SET progress = ? WHERE job = ? AND accepted = ?"


def _save(db: sqlite3.Connection, routine: AcceptedRoutine, progress: Progress) -> None:
    fields = {name: value for name, value in vars(progress).items() if name != "samples"}
    if not db.execute(_SET_PROGRESS, (json.dumps(fields), routine.job, routine.accepted)).rowcount:
        return
    stored = getattr(progress.samples, "last_stored", {})
    for situation, samples in progress.samples.items():
        if samples[-1:] != stored.get(situation, []):
            row = (routine.job, situation, samples[-1].time, json.dumps(samples, separators=(",", ":")))
            db.execute("INSERT OR REPLACE INTO evidence VALUES (?, ?, ?, ?)", row)
            stored[situation] = samples[-1:]
    db.execute("DELETE FROM evidence WHERE job = ? AND last < ?", (routine.job, progress.read_until - FORGET_AFTER_S))
