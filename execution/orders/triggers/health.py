"""Tells `watch --list` and `status` how the triggers stand."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ....planner.errors import PlannerError
from ....planner.records import Record
from ....policy.settings.flags import Flags
from ...health import Health
from ...write.entries import excerpt
from ...write.queue import ENDED, WEEK_S, WriteQueue
from ...write.records import HEADLINES
from . import webhooks
from .events import changes_of
from .files import folder_of
from .serving import hold_up
from .store import Trigger, TriggerStore

_OVERDUE_S = 30 * 60
_BACKLOG = 500
_MAX_NAMED = 3


class TriggerState(Record):
    id: str
    on: str
    request: str
    cwd: str
    notify: str | None
    orders: int
    """How many it has started within the last 30 days."""
    last_order: str | None
    waiting: int
    """Files and deliveries that are not handled yet."""
    problems: tuple[str, ...]


def trigger_states(home: Path) -> list[TriggerState]:
    store = TriggerStore(home)
    return [_state(home, store, trigger) for trigger in store.triggers()]


def report(home: Path) -> Health:
    try:
        states = trigger_states(home)
    except PlannerError as error:
        kept = f"{len(webhooks.kept(home))} webhook deliveries wait meanwhile"
        return Health(f"unknown; {kept}", [f"no trigger is served: {error}"])
    problems = [f"trigger {state.id}: {problem}" for state in states for problem in state.problems]
    served = {webhooks.folder_of(home), *(webhooks.folder_of(home, state.on) for state in states)}
    for folder, count in Counter(path.parent for path in webhooks.kept(home) if path.parent not in served).items():
        remedy = f"install one with `run REQUEST --on webhook:{folder.name}`, or remove {folder}"
        problems.append(f"{count} webhook deliveries wait for a trigger that is gone; {remedy}")
    waiting = sum(state.waiting for state in states)
    if states and (lacking := Flags(os.environ).lacking("WRITE")):
        problems.append(f"no trigger is served without {' and '.join(f'{name}=1' for name in lacking)}")
    elif waiting and (why := hold_up(home, time.time())):
        problems.append(f"events wait, because {why}")
    return Health(f"{len(states)}; waiting events: {waiting}" if states else "none", problems)


def _state(home: Path, store: TriggerStore, trigger: Trigger) -> TriggerState:
    due = store.waiting(trigger.id)
    waiting, problems = len(due), list(_failures(WriteQueue(home, wait_s=1), store, trigger, due))
    try:
        if trigger.is_webhook:
            kept = webhooks.kept(home, trigger.on)
            arrivals = [float(path.name.partition("-")[0]) for path in kept]
            problems += filter(None, [webhooks.route_problem(home, trigger.on)])
        else:
            arrivals = [file.touched for file in changes_of(store, trigger)[0].values()]
            problems += [] if os.path.isdir(folder := folder_of(trigger.on)) else [f"{folder} is gone"]
        waiting += len(arrivals)
        if any(time.time() - arrival > _OVERDUE_S for arrival in arrivals):
            problems.append("events have waited for over 30 minutes; start Hermes's gateway, or run `watch`")
    except PlannerError as error:
        problems.append(str(error))
    if len(due) > _BACKLOG:
        problems.append(f"{len(due):,} events wait, more than a day's orders can handle; have the sender send fewer")
    orders, order = store.orders_of(trigger.id), trigger.order
    return TriggerState(
        id=trigger.id,
        on=trigger.on,
        request=order.request,
        cwd=order.cwd,
        notify=order.notify,
        orders=len(orders),
        last_order=next(iter(orders), None),
        waiting=waiting,
        problems=tuple(problems),
    )


def _failures(queue: WriteQueue, store: TriggerStore, trigger: Trigger, due: list[str]) -> Iterator[str]:
    """The events whose latest order failed: for as long as they stay due, and otherwise for a week."""
    latest, week_ago = set(store.orders_of(trigger.id)), time.time() - WEEK_S
    of_it = f"json_extract(body, '$.event.trigger') = ? AND state != 'completed' AND {ENDED}"
    failed = [
        order
        for order in queue.orders.where(of_it, trigger.id)
        if order.has_ended_badly and order.id in latest and (order.id in due or (order.ended or 0) > week_ago)
    ]
    for order in failed[-_MAX_NAMED:]:
        remedy = "it stays due, and `watch --once` takes it now" if order.id in due else "check its work"
        first, *others = (order.event.files or [f"delivery {order.event.delivery}"]) if order.event else [order.id]
        subject = f"{first} (with {len(others)} more)" if others else first
        ending = f"{HEADLINES[order.state]} ({excerpt(order.reason, 200)})"
        yield f"{subject} is not handled: order {order.id} {ending}; {remedy}"
    if earlier := failed[:-_MAX_NAMED]:
        yield f"{len(earlier)} earlier events are not handled either; `receipts` lists their orders"
