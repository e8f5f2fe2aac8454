"""What `status` says of the write gate, the queue, the rungs of writes and the undo store."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags
from ..installed import bypass
from ..installed.cron import read_jobs
from ..storage.home import data_folder
from . import locks, trusted_commands
from .database import QueueError, Table
from .entries import excerpt
from .queue import ENDED, UNEXPIRED, WEEK_S, WriteQueue
from .undo.journal import Journal
from .undo.pruning import FULL, prune

_MAX_NAMED = 3
_NEARLY_FULL = 0.9
_ENDED = f"state = ? AND {ENDED} > ?"


class WriteStatus(BaseModel, serialize_by_alias=True):
    armed: bool
    gate: str
    summary: str
    problems: list[str]
    waiting: int | None = None
    undo_bytes: int = 0
    undo_ceiling_bytes: int = 0
    trusted: dict[str, tuple[str, ...]] = Field(default={}, serialization_alias="lanes")
    trusted_commands: list[dict[str, Any]] = []


def report(home: Path) -> WriteStatus:
    is_armed, sentence, problem = _gate()
    status = WriteStatus(armed=is_armed, gate=sentence, summary=sentence, problems=[problem] if problem else [])
    try:
        _add_queue(status, WriteQueue(home, wait_s=1), time.time())
    except (QueueError, ValueError) as error:
        status.summary += "; the queue is unreadable, so gated writes are held unqueued"
        status.problems.append(str(error))
    try:
        _add_undo_store(status, Journal(data_folder(home)))
    except (PlannerError, OSError) as error:
        status.problems.append(f"the undo store cannot be read: {error}")
    return status


def _add_undo_store(status: WriteStatus, journal: Journal) -> None:
    if journal.size() is None:  # An earlier release's store has yet to be counted, and cleared of credentials.
        prune(journal, time.time())
    status.undo_bytes, status.undo_ceiling_bytes = size, ceiling = journal.size() or 0, journal.ceiling
    if journal.folder.exists():
        status.summary += f"; the undo store holds {size / 2**20:,.1f} of {ceiling >> 20:,} MB"
    if size >= _NEARLY_FULL * ceiling:
        status.problems.append(
            f"the undo store is nearly full, and a task whose folder does not fit is refused; {FULL}"
        )


def _gate() -> tuple[bool, str, str | None]:
    """For a Hermes that starts with this process's flags: whether the gate is armed, that in words, and any problem."""
    flags = Flags(os.environ)
    if not (flags.gates_all or flags.refusal):
        return False, "the gate is not armed: only work orders' writes are held", None
    absence, obstacle = "Hermes is not installed in this Python environment", None
    with suppress(ImportError):
        absence, obstacle = bypass.why_not_loaded() or "", bypass.obstacle()
    if absence:
        return False, "the gate is NOT ARMED, so writes run unasked", f"the write gate is not armed: {absence}"
    if flags.refusal:
        return False, "the gate is not armed, and Hermes refuses to start", flags.refusal
    return True, "the gate is armed: writes in every conversation are held", obstacle


def _stalled_jobs(queue: WriteQueue, now: float) -> Iterator[str]:
    """Those with a call that waits, or whose latest expired with no decision."""
    undecided = f"owner LIKE 'job %' AND state IN ('waiting', 'expired') AND {UNEXPIRED}"
    jobs = {action.owner: action.call.job for action in queue.actions.where(undecided, now - WEEK_S)}
    scheduled: set[str] = set()
    with suppress(PlannerError):  # The jobs' own part of `status` reports that.
        scheduled = {job.id for job in read_jobs(queue.home) if job.enabled} if jobs else set()
    for job in filter(None, jobs.values()):
        if waiting := [action for action in queue.actions_of(job.owner, "waiting") if action.expires > now]:
            what = excerpt(waiting[-1].preview.summary, 80)
            yield f"job {job.name} is stalled: it waits for your approval to {what}; see `hermes planner queue`"
        elif job.id in scheduled:
            (latest,) = queue.actions.where("rowid = (SELECT max(rowid) FROM actions WHERE owner = ?)", job.owner)
            if latest.state in ("waiting", "expired"):
                what = excerpt(latest.preview.summary, 80)
                yield f"job {job.name} is stalled: its request to {what} expired; its next run asks again"


def _add_queue(status: WriteStatus, queue: WriteQueue, now: float) -> None:
    def abandoned(table: Table[Any]) -> list[str]:
        """Asked twice, since work that ends in between also lets its lock go."""
        unlocked = {id for id in table.ids("state = 'running'") if not locks.is_claimed(queue.folder, id)}
        return [id for id in table.ids("state = 'running'") if id in unlocked]

    rungs, week_ago, unexpired = queue.rungs.all(), now - WEEK_S, f"state = ? AND {UNEXPIRED}"
    status.trusted = {name: stored.paths for name, stored in rungs.items() if stored.rung == "trust"}
    status.waiting = waiting = queue.actions.count(unexpired, "waiting", now)
    parts = [status.gate, f"{waiting or 'no'} action{'' if waiting == 1 else 's'} waiting"]
    parts += [f"order {id} was interrupted" for id in queue.orders.ids(_ENDED, "interrupted", week_ago)[-_MAX_NAMED:]]
    parts += [f"a task is approved in {each.folder}" for each in queue.approvals.where(unexpired, "granted", now)]
    parts += [f"{name} trusted in {', '.join(paths)}" for name, paths in status.trusted.items()]
    shown = {"id", "command", "folder", "job", "expires"}
    status.trusted_commands = commands = [each.model_dump(include=shown) for each in trusted_commands.in_force(queue)]
    parts += [f"commands that run unasked: {len(commands)}, listed by `queue`"] if commands else []
    status.problems += _stalled_jobs(queue, now)
    parts += [f"{name} at propose" for name, stored in rungs.items() if stored.rung == "propose"]
    for id in (*abandoned(queue.actions), *queue.actions.ids(unexpired, "unknown", week_ago)):
        status.problems.append(f"the outcome of action {id} is unknown; see `receipts show {id}` and check its target")
    for id in abandoned(queue.orders):
        status.problems.append(f"order {id} was killed; run `queue` to see what it left")
    for id in queue.orders.ids(f"{_ENDED} AND json_extract(body, '$.event') IS NULL", "unknown", week_ago):
        killed = f"order {id} was killed, or an action of it was"
        status.problems.append(f"{killed}; see `receipts show {id}` and check its work")
    for order in queue.orders.where("state = 'waiting'"):
        if not queue.has_undecided(order):
            status.problems.append(f"order {order.id} is decided but has not gone on; run `run --resume {order.id}`")
    recent = f"{ENDED} IS NULL OR {ENDED} > ?"
    undelivered = [order for order in queue.orders.where(recent, week_ago) if order.is_undelivered]
    for order in undelivered[-_MAX_NAMED:]:
        failure = f"order {order.id} could not notify {order.notify}: {order.deliveries[-1].result}"
        status.problems.append(f"{failure}; `run --resume {order.id}` sends it again")
    if earlier := undelivered[:-_MAX_NAMED]:
        status.problems.append(f"the messages of {len(earlier)} earlier orders were not sent either")
    status.summary = "; ".join(parts)
