"""The state of the triggers, for `watch --list` and `status`."""

import os
import time
from pathlib import Path
from typing import Any

from ...planner.records import Record
from ...policy.settings.flags import Flags
from .events import changes_of
from .files import folder_of
from .serving import hold_up
from .store import Trigger, TriggerError, TriggerStore

_OVERDUE_S = 30 * 60


class TriggerState(Record):
    id: str
    on: str
    request: str
    cwd: str
    notify: str | None
    orders: int
    """That it has started within the last 30 days."""
    last_order: str | None
    waiting: int
    """Files and deliveries that have started no order yet."""
    kept_back: tuple[str, ...]
    problem: str | None


def trigger_states(home: Path) -> list[TriggerState]:
    store = TriggerStore(home)
    return [_state(store, trigger) for trigger in store.triggers()]


def report(home: Path) -> dict[str, Any]:
    states = trigger_states(home)
    problems = [f"trigger {state.id}: {state.problem}" for state in states if state.problem]
    waiting = sum(state.waiting for state in states)
    if states and (lacking := Flags(os.environ).lacking("WRITE")):
        problems.append(f"no trigger is served without {' and '.join(f'{name}=1' for name in lacking)}")
    elif waiting and (why := hold_up(home, time.time())):
        problems.append(f"events wait, because {why}")
    return {"summary": f"{len(states)}; waiting events: {waiting}" if states else "none", "problems": problems}


def _state(store: TriggerStore, trigger: Trigger) -> TriggerState:
    waiting, kept_back, problem = len(store.waiting(trigger.id)), [], None
    try:
        if not trigger.is_webhook:
            changed, gone, seen = changes_of(store, trigger)
            waiting += len(changed)
            kept_back = [path for path, file in seen.items() if file.is_kept_back and path not in gone]
            if not os.path.isdir(folder := folder_of(trigger.on)):
                problem = f"{folder} is gone"
            elif any(time.time() - file.touched > _OVERDUE_S for file in changed.values()):
                problem = "files have waited for over 30 minutes; start Hermes's gateway, or run `watch`"
    except TriggerError as error:
        problem = str(error)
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
        kept_back=tuple(path.encode(errors="backslashreplace").decode() for path in kept_back),
        problem=problem,
    )
