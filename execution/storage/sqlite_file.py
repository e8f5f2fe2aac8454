"""A private SQLite file with a versioned format, such as the receipts or the queue. Standard library only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ...planner.errors import PlannerError
from .home import make_private

LOCK_WAIT_S = 10.0
OLDEST_SQLITE = (3, 27)


class SqliteFile:
    """One database. Each migration is a list of statements, and the format's version counts those applied."""

    _BEGIN = "BEGIN IMMEDIATE"

    def __init__(
        self, path: Path, migrations: Sequence[Sequence[str]], error: type[PlannerError], wait_s: float = LOCK_WAIT_S
    ) -> None:
        self.path = path
        self._migrations, self._error, self._wait_s = migrations, error, wait_s

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """One consistent view, or None while nothing is stored. It holds writers up, so keep it short."""
        if not self.path.exists():
            yield None
            return
        with self._connect(create=False) as db:
            db.execute("BEGIN")
            yield db if self._version(db) else None

    @contextmanager
    def writing(self, wait_s: float | None = None) -> Iterator[sqlite3.Connection]:
        """One transaction in today's format, committed unless the block raises."""
        with self._connect(create=True, wait_s=wait_s) as db:
            db.execute("PRAGMA secure_delete = ON")  # What is removed may hold a request or a secret.
            db.execute(self._BEGIN)
            for version in range(self._version(db), len(self._migrations)):
                for statement in self._migrations[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _connect(self, create: bool, wait_s: float | None = None) -> Iterator[sqlite3.Connection]:
        wait_s = self._wait_s if wait_s is None else wait_s
        try:
            if is_new := create and not self.path.exists():
                make_private(self.path.parent)
            with closing(sqlite3.connect(self.path, timeout=wait_s, isolation_level=None)) as db:
                if is_new:
                    self.path.chmod(0o600)
                    db.execute("PRAGMA auto_vacuum = FULL")  # So that removing rows gives the space back.
                yield db
        except (sqlite3.Error, OSError) as error:
            raise self._error(f"cannot use {self.path}: {error}; {_remedy(error)}") from error

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise self._error(f"{self.path} has format {version}, from a newer release; upgrade hermes-planner")
        return version


def is_locked(error: BaseException) -> bool:
    """Whether an error of a `SqliteFile` means that another program holds the file."""
    return _code(error.__cause__) == sqlite3.SQLITE_BUSY


def _remedy(error: Exception) -> str:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        return f"this Python's SQLite {sqlite3.sqlite_version} is too old; use a newer Python"
    if _code(error) == sqlite3.SQLITE_BUSY:
        return "the file is sound, but another program holds it; close that program's query"
    if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "move a damaged file away to start anew"
    return "check the disk, and the owner and mode of the file and its folder"


def _code(error: BaseException | None) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
