"""Brings a job in Hermes in line with its accepted changes, through `hermes cron edit`."""

import shlex
from pathlib import Path

from ...execution.hermes.config_file import read_config_or_nothing
from ...execution.hermes.tool_calls import command_limit_s
from ...execution.jobs.job import ModelJob, model_jobs, script_name
from ...execution.jobs.records import ChangedJob
from ...execution.storage.atomic import replace_file
from ...planner.errors import PlannerError
from ..system.hermes_command import lasting_command, run_hermes
from . import job_script

# Hermes ends a script after an hour.
_MAX_LIMIT_S = 55 * 60
_MARGIN_S = 60
_ORDER_COMMAND = " planner run "


def edit_options(job: ModelJob, before: ChangedJob, after: ChangedJob) -> list[str]:
    """For `hermes cron edit`. Only what a change of ours put there is ever taken away."""
    if job.is_order:
        return []
    wanted = {change.skill or "" for change in after.in_force("skill")}
    dropped = {change.skill or "" for change in before.in_force("skill")} - wanted
    added = wanted - {change.skill for change in before.in_force("skill")}
    script = script_name(job.id) if after.has_pre_run else job.own_script(before)
    return [
        *(f"--add-skill={name}" for name in sorted(added) if name not in job.cron.skills),
        *(f"--remove-skill={name}" for name in sorted(dropped) if name in job.cron.skills),
        *([f"--script={script}"] if script != job.cron.script else []),
    ]


def edit_text(job: ModelJob, before: ChangedJob, after: ChangedJob) -> str:
    if options := edit_options(job, before, after):
        return shlex.join(["hermes", "cron", "edit", job.id, *options])
    if job.is_order and not before.has_pre_run:
        return f"add --job={job.id} to the command in scripts/{job.cron.script}"
    return f"none in Hermes; it applies through scripts/{job.cron.script if job.is_order else script_name(job.id)}"


def apply(home: Path, job: ModelJob, before: ChangedJob, after: ChangedJob) -> None:
    """The job can run at every moment: our script is there before the job names it, and until it no longer does."""
    if job.is_order:
        _mark_order(home / "scripts" / job.cron.script, job.id, after.has_pre_run)
        return
    script = home / "scripts" / script_name(job.id)
    if after.has_pre_run:
        script.parent.mkdir(exist_ok=True)
        replace_file(script, _script_text(home, after))
    if options := edit_options(job, before, after):
        said = run_hermes(home, "cron", "edit", job.id, *options)[1]
        edited = model_jobs(home).get(job.id)
        if not edited or edit_options(edited, before, after):  # Its exit status is 0 even when it fails.
            raise PlannerError(f"Hermes did not edit job {job.id}: {said}; see `hermes cron list`")
    if not after.has_pre_run:
        script.unlink(missing_ok=True)


def opening_command(home: Path, job: str) -> list[str]:
    return [*lasting_command(home), "opening", job]


def opening_limit_s(home: Path, changed: ChangedJob) -> float:
    """Hermes's tool ends a command that hangs. This is for the planner itself hanging."""
    opening = changed.the("opening")
    each_s = (opening and opening.timeout_s) or command_limit_s(read_config_or_nothing(home))
    return min(len(opening.calls if opening else ()) * each_s + _MARGIN_S, _MAX_LIMIT_S)


def _script_text(home: Path, changed: ChangedJob) -> str:
    command = ["env", f"HERMES_HOME={home}", *opening_command(home, changed.job)]
    settings = {
        'OWN_SCRIPT = ""': f"OWN_SCRIPT = {changed.own_script!a}",
        "PLANNER: list[str] = []": f"PLANNER = {command!a}",
        "LIMIT_S = 0.0": f"LIMIT_S = {opening_limit_s(home, changed)}",
    }
    lines = Path(job_script.__file__).read_text(encoding="utf-8").split("\n")
    return "\n".join(settings.get(line, line) for line in lines)


def _mark_order(script: Path, job: str, has_pre_run: bool) -> None:
    marked = f"{_ORDER_COMMAND}--job={job} "
    text = script.read_bytes().decode().replace(marked, _ORDER_COMMAND, 1)
    if has_pre_run and _ORDER_COMMAND not in text:
        raise PlannerError(f"{script} was edited by hand; install the order again with `run --every`")
    replace_file(script, text.replace(_ORDER_COMMAND, marked, 1) if has_pre_run else text, mode=0o700)
