"""A private SQLite file with a versioned format, as the receipts and the queue both are. Standard library only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..planner.errors import PlannerError
from .home import make_private

LOCK_WAIT_S = 10.0


class SqliteFile:
    """Each migration is a list of statements, and the format's version is the number of migrations applied."""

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
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction in today's format, committed unless the block raises."""
        with self._connect(create=True) as db:
            db.execute("PRAGMA secure_delete = ON")  # What is removed may hold a request or a secret.
            db.execute("BEGIN IMMEDIATE")
            for version in range(self._version(db), len(self._migrations)):
                for statement in self._migrations[version]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version + 1}")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _connect(self, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            if is_new := create and not self.path.exists():
                make_private(self.path.parent)
            with closing(sqlite3.connect(self.path, timeout=self._wait_s, isolation_level=None)) as db:
                if is_new:
                    self.path.chmod(0o600)
                    db.execute("PRAGMA auto_vacuum = FULL")  # So that removing rows gives the space back.
                yield db
        except (sqlite3.Error, OSError) as error:
            raise self._error(
                f"cannot use {self.path}: {error}; check the disk and the file's owner, or move a damaged file away"
            ) from error

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise self._error(f"{self.path} has format {version}, from a newer release; upgrade hermes-planner")
        return version
