"""Starts an order for each event that is due, one at a time, until one of its orders has done something."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ...execution.authority.state import is_paused
from ...execution.receipts.entry import new_receipt_id
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Order
from ...policy.settings.flags import Flags
from ..orders import orders
from ..terminal.person import tell
from . import webhooks
from .events import collect
from .files import SETTLE_S
from .store import Trigger, TriggerError, TriggerStore

MAX_ORDERS_AN_HOUR = 20
_FIRST_WAIT_S, _LONGEST_WAIT_S = 15, 3_600
_PATIENCE_S = 3 * SETTLE_S
_POLL_S = 0.5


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


def serve(home: Path, flags: Flags, is_patient: bool, clock: Callable[[], float] = time.time) -> Iterator[Order]:
    """Tries each waiting event once; if patient, only those whose wait is over. It waits a little for a late file."""
    store, queue, tried = TriggerStore(home), WriteQueue(home), set()

    def next_due() -> str | None:
        untried = (id for id in store.waiting() if id not in tried)
        return next((id for id in untried if not is_patient or due_at(queue, id) <= clock()), None)

    with locked(data_folder(home) / "triggers.lock"):
        give_up_at = time.monotonic() + _PATIENCE_S
        while not (why := hold_up(home, clock())):
            webhooks.take_in(home, clock())
            triggers = {trigger.id: trigger for trigger in store.triggers()}
            is_arriving = not next_due() and _collect_all(store, queue, list(triggers.values()), clock())
            if event := next_due():
                if order := _start(store, queue, triggers, event, flags, clock()):
                    tried.add(order.id)
                    yield order
                give_up_at = time.monotonic() + _PATIENCE_S
            elif is_arriving and time.monotonic() < give_up_at:
                time.sleep(_POLL_S)
            else:
                return
        tell(f"Events wait, because {why}.")


def _collect_all(store: TriggerStore, queue: WriteQueue, triggers: list[Trigger], now: float) -> bool:
    orders.tidy(queue)  # An action whose process died would count as running for good.
    is_arriving = False
    for trigger in triggers:
        try:
            is_arriving |= not trigger.is_webhook and collect(store, queue, trigger, now)
        except TriggerError as error:  # The others must still be served.
            tell(f"Trigger {trigger.id}: {error}")
    return is_arriving


def _start(
    store: TriggerStore, queue: WriteQueue, triggers: dict[str, Trigger], id: str, flags: Flags, now: float
) -> Order | None:
    if not ((stored := store.event(id)) and (trigger := triggers.get(stored.event.trigger))):
        store.mark_done(id)
        return None
    if any(order.session for order in queue.orders.where("id = ? AND state = 'running'", id)):
        orders.tidy(queue)  # Its watcher died.
    if any(map(queue.failed_idle, queue.orders.where("id = ?", id))):
        event = stored.event.model_copy(update={"attempt": stored.event.attempt + 1})
        stored = stored._replace(id=new_receipt_id(), event=event)
    store.mark_started(id, stored, now)
    asked = trigger.order.model_copy(update={"id": stored.id, "event": stored.event, "opening": stored.data})
    order = orders.start_once(queue, asked, flags.in_force())
    if not queue.failed_idle(order):
        store.mark_done(stored.id)
    return order
