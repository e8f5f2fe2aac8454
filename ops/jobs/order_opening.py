"""Runs the accepted opening of a scheduled work order, before its Hermes is started."""

import subprocess
from pathlib import Path

from ...execution.hermes.cron import DO_NOT_WAKE
from ...execution.jobs.job import model_jobs
from ...execution.jobs.outputs import closing_in
from ...execution.jobs.store import JobStore
from ...execution.write.records import Order
from ...planner.errors import PlannerError
from ..system.launch import own_command
from ..terminal.person import tell
from .changes import end_if_lapsed
from .edits import opening_limit_s


def with_opening(home: Path, job_id: str, order: Order) -> Order | None:
    """None if this run is skipped. Whatever fails, the order runs as it would have. An order's opening only reads."""
    try:
        end_if_lapsed(home, job_id)
        job, changed = model_jobs(home).get(job_id), JobStore(home).load(job_id)
        if not (job and changed and changed.has_pre_run and (job.prompt, job.workdir) == (order.request, order.cwd)):
            return order
        command = [*own_command(), "opening", job_id]
        limit_s = opening_limit_s(home, changed)
        done = subprocess.run(command, input=b"", capture_output=True, timeout=limit_s, check=True)
    except (PlannerError, OSError, subprocess.SubprocessError) as error:
        tell(f"The order's opening did not run: {error}")
        return order
    text = done.stdout.decode(errors="replace").strip()
    if text.rpartition("\n")[2] == DO_NOT_WAKE:
        return None
    return order.model_copy(update={"opening": text}) if closing_in(text) else order
