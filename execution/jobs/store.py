"""Keeps each changed job in two files: its changes, which a person makes, and its last opening, which a run makes."""

import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pydantic import ValidationError

from ...planner.errors import PlannerError
from ...planner.records import Record, explain
from ..storage.atomic import replace_file
from ..storage.home import data_folder, make_private
from ..storage.locking import locked
from .records import ChangedJob, LastOpening

JOB_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class JobStore:
    def __init__(self, home: Path) -> None:
        self.folder = data_folder(home) / "jobs"

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json") if JOB_ID.fullmatch(path.stem))

    def load(self, job: str) -> ChangedJob | None:
        path = self._path(job, "json")
        try:
            return ChangedJob.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            remedy = f"delete it, and restore the job's script with `hermes cron edit {job} --script`"
            raise PlannerError(f"{path} is damaged ({explain(error)}); {remedy}") from error

    def save(self, changed: ChangedJob) -> None:
        if changed.changes:
            self._write(self._path(changed.job, "json"), changed)
        else:
            self._path(changed.job, "json").unlink(missing_ok=True)
        if not changed.has_pre_run:
            self._path(changed.job, "last").unlink(missing_ok=True)

    def last_opening(self, job: str) -> LastOpening | None:
        with suppress(OSError, ValidationError):
            return LastOpening.model_validate_json(self._path(job, "last").read_bytes())
        return None

    def save_opening(self, job: str, opening: LastOpening) -> None:
        self._write(self._path(job, "last"), opening)

    def changing(self) -> AbstractContextManager[None]:
        return locked(self.folder / "lock")

    def _path(self, job: str, suffix: str) -> Path:
        if not JOB_ID.fullmatch(job):
            raise PlannerError(f"{job!r} is not the id of a job; `hermes cron list` shows them")
        return self.folder / f"{job}.{suffix}"

    def _write(self, path: Path, record: Record) -> None:
        make_private(self.folder.parent)
        make_private(self.folder)
        replace_file(path, record.model_dump_json())
