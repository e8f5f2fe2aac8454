"""The scratch folder that cases run in."""

import os
import sqlite3
import stat
import time
from collections.abc import Container, Sequence
from contextlib import closing
from pathlib import Path

from ...execution.evidence.situation import anchor
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError
from .cases import Case, Files

DAY_S = 86_400
_HISTORY = """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, timestamp REAL,
        active INTEGER DEFAULT 1, compacted INTEGER DEFAULT 0);
    CREATE VIRTUAL TABLE messages_fts USING fts5(content);
"""


class ScratchFolder:
    """Sets up each case's files.

    The kernel grants a worker a folder itself and not its name, and a new worker is slow to start. So a folder that the
    next case needs too is emptied, never replaced.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.workspace = self.folder / "workspace"
        self.user_home = self.folder / "home0000"
        self._cases = 0

    @property
    def home(self) -> Path:
        return self.user_home / ".hermes"

    def prepare(self, case: Case) -> None:
        self._cases += 1
        # The context engine remembers a home's skills by its path, so only cases that leave it bare can share one.
        self.user_home = self.folder / f"home{self._cases if case.writes_in_the_home else 0:04}"
        data = data_folder(self.home)
        places = {self._spelled(name) for name in case.files}
        folders = {self.workspace, data, *data.glob("*/")}
        _empty(self.folder, keep=folders.union(*(path.parents for path in folders | places)) - places)
        for folder in (self.workspace, data):
            folder.mkdir(parents=True, exist_ok=True)
        if case.config:
            (data / "config.toml").write_text(self.expand(case.config), encoding="utf-8")
        if case.past_sessions:
            self._write_history(case.past_sessions)
        self.write(case.files)
        self.place(case.cwd).mkdir(parents=True, exist_ok=True)

    def write(self, files: Files, just_now: bool = False) -> None:
        now = time.time()
        for name, file in files.items():
            path = self.place(name)
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if file.link:
                path.symlink_to(self.place(file.link))
            elif file.pipe:
                os.mkfifo(path)
            elif not name.endswith("/"):
                path.unlink(missing_ok=True)  # Opening a pipe would wait for ever.
                path.write_bytes(file.content())
                modified = now if just_now else now - file.age_days * DAY_S
                os.utime(path, (modified, modified))

    def place(self, name: str) -> Path:
        path = self._spelled(name)
        if not os.path.realpath(path).startswith(f"{self.folder}/"):
            raise PlannerError(f"{name} leads out of the scratch folder")
        return path

    def _spelled(self, name: str) -> Path:
        return Path(os.path.normpath(anchor(name, str(self.workspace), str(self.user_home))))

    def expand(self, text: str) -> str:
        return text.replace("{workspace}", str(self.workspace)).replace("{home}", str(self.user_home))

    def abbreviate(self, text: str) -> str:
        """The opposite of `expand`, so that results do not depend on where the scratch folder is."""
        text = text.replace(str(self.workspace), "{workspace}").replace(str(self.user_home), "{home}")
        return text.replace(str(self.folder), "{workspace}/..")

    def fingerprints(self) -> dict[str, object]:
        """Enough about every file to see any change. The layer's own data folder may change."""
        found: dict[str, object] = {}
        data = str(data_folder(self.home))
        for folder, folders, files in os.walk(self.folder):
            if folder == data:
                folders.clear()
                continue
            for path in (os.path.join(folder, name) for name in (*folders, *files)):
                status = os.lstat(path)
                content = (status.st_mtime_ns, hash(Path(path).read_bytes())) if stat.S_ISREG(status.st_mode) else None
                found[self.abbreviate(path)] = (status.st_mode, content)
        return found

    def _write_history(self, said: Sequence[str]) -> None:
        with closing(sqlite3.connect(self.home / "state.db")) as db, db:
            db.executescript(f"PRAGMA synchronous = OFF; {_HISTORY}")
            for number, text in enumerate(said, 1):
                db.execute("INSERT INTO sessions VALUES (?, 'cli')", (f"past{number}",))
                row = (number, f"past{number}", text, time.time() - DAY_S)
                db.execute("INSERT INTO messages VALUES (?, ?, 'user', ?, ?, 1, 0)", row)
                db.execute("INSERT INTO messages_fts (rowid, content) VALUES (?, ?)", (number, text))


def _empty(folder: Path, keep: Container[Path]) -> None:
    """Removes all that is below the folder, but for the folders to keep."""
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            continue
        _empty(path, keep)
        if path not in keep:
            path.rmdir()
