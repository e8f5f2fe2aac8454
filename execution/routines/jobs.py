"""The jobs that a routine can serve: Hermes's cron jobs, and work orders that a schedule or a trigger starts."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ..installed.cron import ORDER_PREFIX, CronJob, job_of_session, read_jobs
from ..write.queue import WriteQueue
from ..write.records import Order


class Jobs:
    def __init__(self, home: Path) -> None:
        self._home = home

    @cached_property
    def by_id(self) -> dict[str, CronJob]:
        """The jobs that call a model. An order's request is its prompt, and a trigger is known by its past orders."""
        triggered = (CronJob(id=o.event.trigger, name=o.request, prompt=o.request) for o in self._orders if o.event)
        return {job.id: job for job in (*self._scheduled, *triggered)}

    def of_session(self, session: str) -> str | None:
        return job_of_session(session) or self._order_sessions.get(session)

    def is_no_run(self, session: str) -> bool:
        """Whether a session is a conversation, which habits learn from, and not a job's run, which routines do."""
        return not (session.startswith("cron_") or self.of_session(session))

    def sessions_in(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Sorts sessions by their job, keeping their order."""
        sessions = defaultdict(list)
        for id in ids:
            if job := self.of_session(id):
                sessions[job].append(id)
        return sessions

    def of_order(self, order: Order) -> str | None:
        if order.dry_run:
            return None
        return order.event.trigger if order.event else self._scheduled_orders.get((order.request, order.cwd))

    @cached_property
    def _scheduled(self) -> list[CronJob]:
        return [found for job in read_jobs(self._home) if (found := self._order_of(job) if job.no_agent else job)]

    @cached_property
    def _scheduled_orders(self) -> dict[tuple[str, str], str]:
        return {(job.prompt, job.workdir): job.id for job in self._scheduled if job.no_agent}

    @cached_property
    def _orders(self) -> list[Order]:
        return WriteQueue(self._home).orders.where("1")

    @cached_property
    def _order_sessions(self) -> dict[str, str | None]:
        return {order.session: self.of_order(order) for order in self._orders if order.session}

    def _order_of(self, job: CronJob) -> CronJob | None:
        if not job.script.startswith(ORDER_PREFIX):
            return None
        try:
            words = shlex.split((self._home / "scripts" / job.script).read_text(encoding="utf-8"))
            folder = next(word for word in words if word.startswith("--cwd=")).removeprefix("--cwd=")
        except (OSError, ValueError, StopIteration):
            return None
        request = words[-1].strip()
        return job.model_copy(update={"name": request, "prompt": request, "workdir": folder})
