"""Serves the triggers: waits until an event is due, and starts an order for each, one at a time.

The files themselves, and not the kernel's notice, say what has happened.
"""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....policy.settings.flags import Flags
from ...authority.state import is_paused
from ...receipts.entry import new_receipt_id
from ...storage.home import data_folder
from ...storage.locking import locked
from ...write.queue import WriteQueue
from ...write.records import Order
from ..orders import Orders
from . import webhooks
from .events import changes_of, collect
from .files import SETTLE_S, folder_of, has_settled
from .store import Trigger, TriggerError, TriggerStore

MAX_ORDERS_AN_HOUR = 20
# Network file systems give no notice.
RESCAN_S = 30
_FIRST_WAIT_S, _LONGEST_WAIT_S = 15, 3_600
_PATIENCE_S = 3 * SETTLE_S
_POLL_S, _TICK_S = 0.5, 1


def serve(orders: Orders, flags: Flags, is_patient: bool) -> Iterator[Order]:
    """Tries each waiting event once; if patient, only those whose wait is over. It waits a little for a late file."""
    queue, store, tried = orders.queue, TriggerStore(orders.queue.home), set()

    def next_due() -> str | None:
        untried = (id for id in store.waiting() if id not in tried)
        return next((id for id in untried if not is_patient or due_at(queue, id) <= time.time()), None)

    with locked(queue.folder / "triggers.lock"):
        give_up_at = time.monotonic() + _PATIENCE_S
        while not (why := hold_up(queue.home, time.time())):
            webhooks.take_in(queue.home, time.time())
            is_arriving = not next_due() and _collect_all(store, orders)
            if event := next_due():
                if order := _start(store, orders, event, flags):
                    tried.add(order.id)
                    yield order
                give_up_at = time.monotonic() + _PATIENCE_S
            elif is_arriving and time.monotonic() < give_up_at:
                time.sleep(_POLL_S)
            else:
                return
        orders.person.tell(f"Events wait, because {why}.")


def hold_up(home: Path, now: float) -> str | None:
    """Why no order may start now. Events wait meanwhile."""
    if is_paused(data_folder(home)):
        return "the layer is paused"
    if TriggerStore(home).started_since(now - 3600) >= MAX_ORDERS_AN_HOUR:
        return f"events have started {MAX_ORDERS_AN_HOUR} orders within the hour, which is the ceiling"
    return None


def due_at(queue: WriteQueue, event: str) -> float:
    """When a watcher takes a waiting event by itself. The wait doubles with each order that did nothing."""
    for order in queue.orders.where("id = ?", event):
        if order.state == "out_of_calls":  # Another would spend as much, and end the same way.
            return math.inf
        if order.event and order.ended:
            return order.ended + min(_FIRST_WAIT_S << (order.event.attempt - 1), _LONGEST_WAIT_S)
    return 0


def _collect_all(store: TriggerStore, orders: Orders) -> bool:
    """Makes events of the files that have settled, and says whether more are on their way."""
    orders.tidy()  # An action whose process died would count as running for good.
    is_arriving = False
    for trigger in store.triggers():
        try:
            is_arriving |= collect(store, orders.queue, trigger, time.time())
        except TriggerError as error:  # The others must still be served.
            orders.person.tell(f"Trigger {trigger.id}: {error}")
    return is_arriving


def _start(store: TriggerStore, orders: Orders, id: str, flags: Flags) -> Order | None:
    """Starts an event's order. The event stays due until one of its orders has done something."""
    triggers = {trigger.id: trigger for trigger in store.triggers()}
    if not ((stored := store.event(id)) and (trigger := triggers.get(stored.event.trigger))):
        store.mark_done(id)
        return None
    if any(order.session for order in orders.queue.orders.where("id = ? AND state = 'running'", id)):
        orders.tidy()  # Its watcher died.
    if any(map(orders.failed_idle, orders.queue.orders.where("id = ?", id))):
        stored = stored._replace(id=new_receipt_id(), event=stored.event.replace(attempt=stored.event.attempt + 1))
    store.mark_started(id, stored, time.time())
    asked = trigger.order.replace(id=stored.id, event=stored.event, event_data=stored.data)
    if not orders.failed_idle(order := orders.start(asked, flags.in_force())):
        store.mark_done(stored.id)
    return order


def due_moments(home: Path, stop: threading.Event) -> Iterator[None]:
    """Yields whenever there is work for `serve`, until it is stopped."""
    store = TriggerStore(home)

    def watched(triggers: list[Trigger]) -> tuple[int, dict[str, bool]]:
        """When the triggers last changed, and their folders, each with whether matches can lie deeper."""
        folders: dict[str, bool] = {}
        for on in (trigger.on for trigger in triggers if not trigger.is_webhook):
            if os.path.isdir(folder := folder_of(on)):
                folders[folder] = folders.get(folder, False) or on.count("/") > folder.rstrip("/").count("/") + 1
        return store.path.stat().st_mtime_ns if store.path.exists() else 0, folders

    while not stop.is_set():
        stamp, triggers, look_at = watched([])[0], store.triggers(), 0.0
        for has_changed in _notices(folders := watched(triggers)[1], stop):
            if triggers and (has_changed or time.monotonic() >= look_at):
                is_due, wait_s = _look(home, store, triggers)
                look_at = time.monotonic() + wait_s
                if is_due:
                    yield
            if watched(triggers) != (stamp, folders):
                break


def _notices(folders: dict[str, bool], stop: threading.Event) -> Iterator[bool]:
    """Says about once a second whether anything in the folders has changed."""
    if folders:
        from watchfiles import watch

        with suppress(OSError, RuntimeError):  # The kernel's watches are used up, say. The rescan still finds it all.
            changes = watch(
                *folders,
                watch_filter=None,
                stop_event=stop,
                rust_timeout=_TICK_S * 1000,
                yield_on_timeout=True,
                recursive=any(folders.values()),
                ignore_permission_denied=True,
            )
            yield from map(bool, changes)
    while not stop.wait(_TICK_S):
        yield False


def _look(home: Path, store: TriggerStore, triggers: list[Trigger]) -> tuple[bool, float]:
    """Whether something is due, and how soon to look again."""
    now, settled = time.time(), []
    webhooks.take_in(home, now)
    for trigger in triggers:
        with suppress(TriggerError):  # `status` and `watch --list` name it.
            changed, gone = changes_of(store, trigger)
            settled += [has_settled(path, file, now) for path, file in changed.items()]
            if gone and not changed:
                store.note(trigger.id, {}, gone)
    waits = [due_at(WriteQueue(home), event) - now for event in store.waiting()]
    is_due = any(settled) or any(wait <= 0 for wait in waits)
    soonest = min([RESCAN_S, *(wait for wait in waits if wait > 0)]) if all(settled) else _TICK_S
    return is_due and not hold_up(home, now), soonest
