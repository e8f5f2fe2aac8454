"""Finds the sessions of Hermes's history in which a scheduled job ran."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...execution.hermes.cron import job_of_session
from ...execution.history.export import open_history
from ...execution.history.rows import Damaged, Session
from ...execution.jobs.job import ModelJob
from ...execution.write.queue import WriteQueue


def job_sessions(home: Path, jobs: Mapping[str, ModelJob], file: Path | None = None) -> Iterator[tuple[str, Session]]:
    """Each with its job's id, oldest first. `file` is a history to read in place of state.db."""
    if not (file or (home / "state.db").exists()):
        return
    orders = _order_sessions(home, jobs)
    for session in open_history(file or home / "state.db").sessions():
        if not isinstance(session, Damaged) and (job := job_of_session(session.row.id) or orders.get(session.row.id)):
            yield job, session


def _order_sessions(home: Path, jobs: Mapping[str, ModelJob]) -> dict[str, str]:
    ids = {(job.prompt, job.workdir): job.id for job in jobs.values() if job.is_order}
    orders = WriteQueue(home).orders.where("1") if ids else []
    return {
        order.session: ids[order.request, order.cwd]
        for order in orders
        if order.session and not order.dry_run and (order.request, order.cwd) in ids
    }
