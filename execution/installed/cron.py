"""Hermes's scheduled jobs: how they are stored, and which sessions are their runs."""

import json
import re
from datetime import UTC, datetime, timedelta
from importlib import import_module
from itertools import count, takewhile
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...planner.errors import PlannerError

ORDER_PREFIX = "planner-order-"
"""How the name of a job starts if it runs a work order."""
_SESSION = re.compile(r"cron_(.+)_\d{8}_\d{6}")
_WEEK = timedelta(days=7)

_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names or [])]
_Text = Annotated[str, BeforeValidator(lambda text: text or "")]


class Schedule(BaseModel, frozen=True, defer_build=True):
    kind: str = ""
    minutes: float | None = None
    expr: str | None = None

    @property
    def times(self) -> object:
        """A value that is equal for two schedules that fire alike, as `every 30m` and `*/30 * * * *` do."""
        often = re.fullmatch(r"(?:\*/(\d+)|(\*)|\d+) \* \* \* \*", self.expr or "")
        return (int(often[1] or (1 if often[2] else 60)) if often else self.expr) or self.minutes

    def runs_a_week(self) -> float:
        if self.kind == "interval" and self.minutes:
            return _WEEK / timedelta(minutes=self.minutes)
        try:
            times = import_module("croniter").croniter(self.expr or "", start := datetime.now(UTC))
        except (ImportError, ValueError):  # It comes with Hermes.
            return 0
        # Five weeks hold a monthly job's run. One week is enough for the rest, and much quicker.
        ahead = (times.get_next(datetime) - start for _ in count())
        found = list(takewhile(lambda pair: pair[1] <= _WEEK * (1 if pair[0] > 50 else 5), enumerate(ahead)))
        return sum(wait <= _WEEK for _, wait in found) if len(found) > 50 else len(found) / 5


class CronJob(BaseModel, frozen=True, coerce_numbers_to_str=True, defer_build=True):
    id: str
    name: _Text = ""
    prompt: _Text = ""
    skills: _Names = ()
    script: _Text = ""
    workdir: _Text = ""
    deliver: Any = None
    origin: Any = None
    """The chat in which it was made, which `deliver` may stand for."""
    no_agent: bool | None = False
    enabled: bool = True
    schedule: Schedule = Schedule()

    @property
    def title(self) -> str:
        return self.name or self.id


def read_jobs(home: Path) -> list[CronJob]:
    path = home / "cron" / "jobs.json"
    try:
        # As lenient as Hermes, which takes control characters and a bare list.
        stored = json.loads(path.read_bytes(), strict=False)
        jobs = stored.get("jobs", []) if isinstance(stored, dict) else stored
        # Hermes keeps a job with no id, and no session or command can name one.
        return [CronJob.model_validate({"skills": job.get("skill"), **job}) for job in jobs if job.get("id")]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, AttributeError) as error:
        cause = f"a job's {error.errors()[0]['loc'][0]} is not valid" if isinstance(error, ValidationError) else error
        raise PlannerError(f"cannot read {path}: {cause}; see `hermes cron list`") from error


def job_of_session(session: str) -> str | None:
    found = _SESSION.fullmatch(session)
    return found[1] if found else None


def with_script_output(output: str, prompt: str) -> str:
    """Puts a script's output before a prompt, in the form that Hermes uses and `own_words` knows."""
    return f"## Script Output\nThis was collected before you were called.\n\n```\n{output}\n```\n\n{prompt}"
