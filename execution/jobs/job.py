"""A scheduled job that calls a model: one of Hermes's own, or a work order from `run --every`."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ..hermes.cron import CronJob, read_jobs
from .records import ChangedJob, short_hash
from .store import JOB_ID

ORDER_PREFIX = "planner-order-"


def script_name(job: str) -> str:
    return f"planner-job-{job}.py"


@dataclass(frozen=True)
class ModelJob:
    cron: CronJob
    prompt: str
    workdir: str
    is_order: bool = False

    @property
    def id(self) -> str:
        return self.cron.id

    @property
    def name(self) -> str:
        return self.prompt if self.is_order else self.cron.name or self.id

    @property
    def fingerprint(self) -> str:
        return short_hash(self.prompt.strip(), self.workdir, self.cron.context_from, self.cron.enabled_toolsets)

    def own_script(self, changed: ChangedJob) -> str:
        """The script that the operator gave it, which ours runs first."""
        return changed.own_script if self.cron.script == script_name(self.id) else self.cron.script


def model_jobs(home: Path) -> dict[str, ModelJob]:
    jobs = (_model_job(home, job) for job in read_jobs(home) if JOB_ID.fullmatch(job.id))
    return {job.id: job for job in jobs if job}


def why_lapsed(changed: ChangedJob, job: ModelJob | None) -> str | None:
    """Why the changes, made for the job as it was, no longer apply."""
    if not job:
        return "the job was removed, or no longer calls a model"
    if job.fingerprint != changed.fingerprint:
        return "the job's prompt, directory or tools were edited"
    if changed.has_pre_run and not job.is_order and job.cron.script != script_name(job.id):
        return "the job was given another script"
    return None


def _model_job(home: Path, job: CronJob) -> ModelJob | None:
    if not job.no_agent:
        return ModelJob(job, job.prompt, job.workdir)
    if not job.script.startswith(ORDER_PREFIX):
        return None
    try:
        words = shlex.split((home / "scripts" / job.script).read_text(encoding="utf-8"))
        folder = next(word for word in words if word.startswith("--cwd="))
    except (OSError, ValueError, StopIteration):
        return None
    return ModelJob(job, words[-1].strip(), folder.removeprefix("--cwd="), is_order=True)
