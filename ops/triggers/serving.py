"""Starts an order for each event that is due, one at a time, and exactly once."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ...execution.authority.state import is_paused
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Order
from ...policy.settings.flags import Flags
from ..orders import orders
from ..terminal.person import tell
from .events import collect
from .files import SETTLE_S
from .store import StoredEvent, Trigger, TriggerError, TriggerStore

MAX_ORDERS_AN_HOUR = 20
_PATIENCE_S = 3 * SETTLE_S
_POLL_S = 0.5


def hold_up(home: Path, now: float) -> str | None:
    """Why no order may start now. Events wait meanwhile."""
    if is_paused(data_folder(home)):
        return "the layer is paused"
    if TriggerStore(home).started_since(now - 3600) >= MAX_ORDERS_AN_HOUR:
        return f"events have started {MAX_ORDERS_AN_HOUR} orders within the hour, which is the ceiling"
    return None


def serve(home: Path, flags: Flags, clock: Callable[[], float] = time.time) -> Iterator[Order]:
    """Until nothing is due. It waits a few seconds for a file that is still arriving."""
    store, queue = TriggerStore(home), WriteQueue(home)
    with locked(data_folder(home) / "triggers.lock"):
        give_up_at = time.monotonic() + _PATIENCE_S
        while not (why := hold_up(home, clock())):
            store.take_in_deferred(clock())
            triggers = {trigger.id: trigger for trigger in store.triggers()}
            is_arriving = not store.waiting() and _collect_all(store, queue, list(triggers.values()), clock())
            if waiting := store.waiting():
                yield from _start(store, queue, triggers.get(waiting[0].event.trigger), waiting[0], flags, clock())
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
    store: TriggerStore, queue: WriteQueue, trigger: Trigger | None, stored: StoredEvent, flags: Flags, now: float
) -> Iterator[Order]:
    order = None
    if trigger:
        store.mark_started(stored.id, now)
        asked = trigger.order.model_copy(update={"id": stored.id, "event": stored.event, "opening": stored.data})
        order = orders.start_once(queue, asked, flags.in_force())
    store.mark_done(stored.id)
    yield from [order] if order else []
