"""Migrates what an earlier release stored in `jobs/`: each job is restored, and its accepted changes become a routine.

That release attached skills to a job, and gave it a script that runs `planner opening JOB` before the model.
"""

import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ...evals.routines.study import study_jobs
from ...execution.installed.cron import ORDER_PREFIX, CronJob, read_jobs
from ...execution.installed.hermes_command import run_hermes
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.storage.text_files import replace_file
from ...planner.calls import Call
from ...planner.errors import PlannerError
from ...planner.graph import Plan
from ...planner.records import explain
from ...planner.routines.results import digest
from ...planner.routines.steps import step_of
from ..proposals.routines import grant

# Hermes gives a script an hour, and may have read the job just before it was restored.
_SCRIPT_GRACE_S = 3_600


class _Change(BaseModel):
    kind: str
    state: str
    skill: str | None = None
    calls: list[dict[str, Any]] = []
    timeout_s: int | None = None


class _ChangedJob(BaseModel):
    job: str
    own_script: str = ""
    changes: list[_Change]


def upgrade_job_changes(home: Path) -> None:
    """Migrates every stored change. It can be repeated, and deletes the change last, so a failure loses nothing."""
    folder = data_folder(home) / "jobs"
    with locked(folder / "lock"):
        for path in sorted(folder.glob("*.json")):
            try:
                changed = _ChangedJob.model_validate_json(path.read_bytes())
            except ValidationError as error:
                remedy = f"delete it, and restore the job's script with `hermes cron edit {path.stem} --script`"
                raise PlannerError(f"{path} is damaged ({explain(error)}); {remedy}") from error
            if job := next((job for job in read_jobs(home) if job.id == changed.job), None):
                _upgrade(home, job, changed)
            path.with_suffix(".last").unlink(missing_ok=True)
            path.unlink()
        if not _remove_scripts(home):
            (folder / "lock").unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def _upgrade(home: Path, job: CronJob, changed: _ChangedJob) -> None:
    in_force = [change for change in changed.changes if change.state == "in force"]
    skills = [change.skill for change in in_force if change.skill]
    if in_force:
        calls = [Call("skill_view", {"name": name}) for name in skills]
        for opening in (change for change in in_force if change.kind == "opening"):
            for call in opening.calls:
                limit = {"timeout": opening.timeout_s} if opening.timeout_s and call["tool"] == "terminal" else {}
                calls.append(Call(call["tool"], call["arguments"] | limit))
        tasks = [
            step_of(call).model_copy(update={"id": f"s{number}", "needs": (f"s{number - 1}",) * (number > 1)})
            for number, call in enumerate(calls, 1)
        ]
        plan = Plan(tasks=tuple(tasks))
        for study in study_jobs(home, plans={job.id: plan}):
            reason = "a person accepted these calls as a change to the job"
            grant(home, f"routine-{digest(job.id, plan)[:8]}", study, reason, actor="planner")
    if job.script.startswith(ORDER_PREFIX) and (script := home / "scripts" / job.script).exists():
        replace_file(script, script.read_bytes().decode().replace(f" --job={job.id} ", " ", 1), mode=0o700)
    elif edits := _edits(job, changed.own_script, skills):
        said = run_hermes(home, "cron", "edit", job.id, *edits)[1]
        if any(_edits(edited, changed.own_script, skills) for edited in read_jobs(home) if edited.id == job.id):
            raise PlannerError(f"Hermes did not restore job {job.id}: {said}; see `hermes cron list`")
        if (script := home / "scripts" / job.script).is_file() and job.script == _script_name(job.id):
            script.touch()


def _edits(job: CronJob, own_script: str, skills: list[str]) -> list[str]:
    """The options of `hermes cron edit` that take away what our change put there, and nothing else."""
    attached = [f"--remove-skill={name}" for name in skills if name in job.skills]
    return attached + [f"--script={own_script}"] * (job.script == _script_name(job.id))


def _remove_scripts(home: Path) -> list[Path]:
    """Deletes our scripts that no job uses, and returns those that must stay for now."""
    named, may_be_due = {job.script for job in read_jobs(home)}, (home / "gateway.pid").exists()
    for script in (home / "scripts").glob(_script_name("*")):
        if script.name not in named and not (may_be_due and script.stat().st_mtime > time.time() - _SCRIPT_GRACE_S):
            script.unlink()
    return list((home / "scripts").glob(_script_name("*")))


def _script_name(job: str) -> str:
    return f"planner-job-{job}.py"
