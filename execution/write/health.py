"""Tells `status` of the write gate, the queue, the orders, the rungs of writes and the undo store."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags
from ..health import Health
from ..installed import bypass
from ..installed.cron import read_jobs
from .database import Table
from .entries import excerpt
from .queue import ENDED, UNEXPIRED, WEEK_S, WriteQueue
from .undo.journal import Journal
from .undo.pruning import FULL, prune

_MAX_NAMED = 3
_NEARLY_FULL = 0.9
_IN_STATE = f"state = ? AND {UNEXPIRED}"
_ENDED_AS = f"state = ? AND {ENDED} > ?"


def report(home: Path) -> Health:
    is_armed, sentence, problem = _gate()
    queue, now, waiting = WriteQueue(home, wait_s=1), time.time(), None
    parts, problems = [sentence], [problem] if problem else []
    try:
        waiting = queue.actions.count(_IN_STATE, "waiting", now)
        parts += [f"{waiting or 'no'} action{'' if waiting == 1 else 's'} waiting", *_in_force(queue, now)]
        problems += [*_stalled_jobs(queue, now), *_unfinished(queue, now - WEEK_S)]
    except (PlannerError, ValueError) as error:
        parts.append("the queue is unreadable, so gated writes are held unqueued")
        problems.append(str(error))
    try:
        if (journal := Journal(queue)).size() is None:  # An earlier release's store, which may hold credentials.
            prune(journal, now)
        if journal.folder.exists():
            parts.append(f"the undo store holds {(journal.size() or 0) / 2**20:,.1f} of {journal.ceiling >> 20:,} MB")
        if (journal.size() or 0) >= _NEARLY_FULL * journal.ceiling:
            problems.append(f"the undo store is nearly full, and a workspace that does not fit is refused; {FULL}")
    except (PlannerError, OSError) as error:
        problems.append(f"the undo store cannot be read: {error}")
    return Health("; ".join(parts), problems, {"armed": is_armed, "waiting": waiting})


def _gate() -> tuple[bool, str, str | None]:
    """Whether the gate is armed in a Hermes that has this process's flags, that in words, and any problem."""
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


def _in_force(queue: WriteQueue, now: float) -> Iterator[str]:
    """Whatever runs unasked or never, and the orders that were stopped."""
    for id in queue.orders.ids(_ENDED_AS, "interrupted", now - WEEK_S)[-_MAX_NAMED:]:
        yield f"order {id} was interrupted"
    for approval in queue.approvals.where(_IN_STATE, "granted", now):
        yield f"the workspace {approval.folder} is approved"
    for name, stored in queue.rungs.all().items():
        if stored.rung != "act":
            yield f"{name} trusted in {', '.join(stored.paths)}" if stored.rung == "trust" else f"{name} at propose"
    if count := queue.commands.count(_IN_STATE, "granted", now):
        yield f"commands that run unasked: {count}, listed by `queue`"


def _stalled_jobs(queue: WriteQueue, now: float) -> Iterator[str]:
    """The jobs with a call that waits, or whose latest expired with no decision."""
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


def _unfinished(queue: WriteQueue, since: float) -> Iterator[str]:
    """The actions and orders that were killed, that are stuck, or whose message was not sent."""

    def abandoned(table: Table[Any]) -> list[str]:
        # Asked twice, since work that ends in between also lets its lock go.
        unlocked = {id for id in table.ids("state = 'running'") if not queue.is_claimed(id)}
        return [id for id in table.ids("state = 'running'") if id in unlocked]

    for id in (*abandoned(queue.actions), *queue.actions.ids(_IN_STATE, "unknown", since)):
        yield f"the outcome of action {id} is unknown; see `receipts show {id}` and check its target"
    for id in abandoned(queue.orders):
        yield f"order {id} was killed; run `queue` to see what it left"
    for id in queue.orders.ids(f"{_ENDED_AS} AND json_extract(body, '$.event') IS NULL", "unknown", since):
        yield f"order {id} was killed, or an action of it was; see `receipts show {id}` and check its work"
    for id in queue.orders.ids("state = 'waiting'"):
        if not queue.has_undecided(id):
            yield f"order {id} is decided but has not gone on; run `run --resume {id}`"
    recent = f"""body LIKE '%"failed"%' AND ({ENDED} IS NULL OR {ENDED} > ?)"""
    undelivered = [order for order in queue.orders.where(recent, since) if order.is_undelivered]
    for order in undelivered[-_MAX_NAMED:]:
        failure = f"order {order.id} could not notify {order.notify}: {order.deliveries[-1].result}"
        yield f"{failure}; `run --resume {order.id}` sends it again"
    if earlier := undelivered[:-_MAX_NAMED]:
        yield f"the messages of {len(earlier)} earlier orders were not sent either"
