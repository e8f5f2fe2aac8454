"""Hermes's scheduled jobs: how they are stored, what a run's first message holds, and how Hermes judges a run."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...planner.errors import PlannerError
from .internals import internal

SILENT = "[SILENT]"
DO_NOT_WAKE = '{"wakeAgent": false}'
CONTEXT_FILES = (".hermes.md", "HERMES.md", "AGENTS.md", "agents.md", "CLAUDE.md", "claude.md", ".cursorrules")
"""Hermes puts these into the system prompt of a job that has a directory."""
_SESSION = re.compile(r"cron_(.+)_\d{8}_\d{6}")
_HINT_END = "say [SILENT] and nothing more.]\n\n"
_SCRIPT = re.compile(r"## Script (Output|Error)\n[^\n]*\n\n```\n(.*)\n```\n\n", re.DOTALL)
_WEEK = timedelta(days=7)

_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names or [])]
_Text = Annotated[str, BeforeValidator(lambda text: text or "")]


class Schedule(BaseModel, frozen=True, defer_build=True):
    kind: str = "once"
    minutes: float | None = None
    expr: str | None = None

    def runs_a_week(self) -> float:
        if self.kind == "interval" and self.minutes:
            return _WEEK / timedelta(minutes=self.minutes)
        if self.kind != "cron" or not (croniter := internal("croniter", "croniter")):
            return 0
        start = datetime.now(UTC)
        times = croniter(self.expr, start)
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
    context_from: _Names = ()
    """Other jobs, whose last output Hermes puts into the prompt."""
    no_agent: bool | None = False
    enabled: bool = True
    enabled_toolsets: _Names = ()
    schedule: Schedule = Schedule()


class FirstMessage(NamedTuple):
    script_output: str
    script_failed: bool


def read_jobs(home: Path) -> list[CronJob]:
    path = home / "cron" / "jobs.json"
    try:
        # As lenient as Hermes, which takes control characters and a bare list.
        stored = json.loads(path.read_bytes(), strict=False)
        jobs = stored.get("jobs", []) if isinstance(stored, dict) else stored
        return [CronJob.model_validate({"skills": job.get("skill"), **job}) for job in jobs]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, AttributeError) as error:
        cause = f"a job's {error.errors()[0]['loc'][0]} is not valid" if isinstance(error, ValidationError) else error
        raise PlannerError(f"cannot read {path}: {cause}; see `hermes cron list`") from error


def job_of_session(session: str) -> str | None:
    found = _SESSION.fullmatch(session)
    return found[1] if found else None


def with_script_output(output: str, prompt: str) -> str:
    """In the form that Hermes gives a job's prompt, which `own_words` knows."""
    return f"## Script Output\nThis was collected before you were called.\n\n```\n{output}\n```\n\n{prompt}"


def read_first_message(message: str, prompt: str) -> FirstMessage | None:
    """None if the run had another prompt."""
    before, found, after = message.rpartition(prompt.strip()) if prompt.strip() else (message, "", "")
    if after.strip() or found != prompt.strip():
        return None
    head, hint, context = before.partition(_HINT_END)
    context = context if hint else head
    # Anything else before the prompt is the start of a longer one.
    if context.strip() and not context.rstrip().endswith("\n```"):
        return None
    script = _SCRIPT.search(context.rstrip() + "\n\n")
    return FirstMessage(script[2], script[1] == "Error") if script else FirstMessage("", False)


def is_silence(answer: str) -> bool:
    """Whether Hermes delivers nothing of this answer."""
    if answer.strip() == SILENT:
        return True
    judge = internal("cron.scheduler", "_is_cron_silence_response")
    return bool(judge and judge(answer))


def blocks_a_run(text: str) -> bool:
    """Whether Hermes's scan for injections would refuse a prompt that holds this. True if it cannot be asked."""
    scan = internal("tools.cronjob_tools", "_scan_cron_skill_assembled")
    return not scan or bool(scan(text)[1])


def is_dangerous(command: str) -> bool:
    """True also if Hermes cannot be asked."""
    checks = [internal("tools.approval", name) for name in ("detect_dangerous_command", "detect_hardline_command")]
    return any(not check or check(command)[0] for check in checks)


class SkillText(NamedTuple):
    file: str
    text: str


def find_skill(name: str) -> SkillText | None:
    view = internal("tools.skills_tool", "skill_view")
    loaded = json.loads(view(name, preprocess=False)) if view else {}
    if not (loaded.get("success") and loaded.get("skill_dir")):
        return None
    return SkillText(str(Path(loaded["skill_dir"], "SKILL.md")), str(loaded.get("content")))
