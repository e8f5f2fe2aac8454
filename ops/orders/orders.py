"""An order's life: it is opened, is worked on by one Hermes or by several in turn, and is closed."""

import signal
import time
from collections.abc import Mapping, Sequence

from ...execution.write import entries, locks
from ...execution.write.queue import WriteQueue
from ...execution.write.records import OPEN_STATES, Order, OrderState
from ...execution.write.undo.journal import Journal
from ...execution.write.undo.pruning import prune
from ..terminal.person import operator, tell
from .delivery import deliver
from .order_run import OrderRun

_ENDING_AFTER: Mapping[str, OrderState] = {"stale": "stale", "expired": "expired", "unknown": "unknown"}


def tidy(queue: WriteQueue) -> None:
    """Finish what time or a crash left undone. An order that has ended unattended is reported now."""
    queue.tidy()
    with queue.deferring("old saved files could not be removed"):
        prune(Journal(queue.folder), time.time())
    for order in queue.orders_to_close():
        with locks.claim(queue.folder, order.id) as is_unattended:
            if is_unattended:
                _report(queue, order.id)


def start(queue: WriteQueue, order: Order, flags: Sequence[str]) -> Order:
    """The order as it then stands; or the earlier one that has its key, which is left alone."""
    with locks.claim(queue.folder, order.id):
        with queue.db.transaction():
            if earlier := queue.orders.where("owner = ?", order.owner):
                locks.forget(queue.folder, order.id)
                return earlier[0]
            queue.orders.add(order)
            queue.receipts.append(entries.order_opening(order, operator(), flags))
        tell(f"Order {order.id}{' (a dry run)' if order.dry_run else ''}")
        is_stuck = not _work(queue, order)
    if not is_stuck:
        go_on(queue, order.id)
    return queue.orders.find(order.id)


def start_once(queue: WriteQueue, order: Order, flags: Sequence[str]) -> Order:
    """For an order whose id was chosen beforehand. One whose process died before Hermes had it is taken up."""
    if not queue.orders.count("id = ?", order.id):
        return start(queue, order, flags)
    with locks.claim(queue.folder, order.id) as is_ours:
        stored = queue.orders.find(order.id)
        has_worked = is_ours and stored.state == "running" and not stored.session and _work(queue, stored)
    return (has_worked and go_on(queue, order.id)) or queue.orders.find(order.id)


def go_on(queue: WriteQueue, order_id: str) -> Order | None:
    """Resume or end an order whose actions are all decided. None if it is not for this process to do so now."""
    latest = None
    # Asked again after each run, with the lock let go: a decision made meanwhile found the lock taken.
    while (order := queue.orders.find(order_id)).state == "waiting" and not queue.has_undecided(order):
        with locks.claim(queue.folder, order_id) as is_ours:
            if not is_ours:
                break
            is_stuck = not _resume_or_end(queue, queue.orders.find(order_id))
        latest = queue.orders.find(order_id)
        if is_stuck:
            break
    return latest


def resume(queue: WriteQueue, order_id: str) -> Order | None:
    """At a person's command: go on with a decided order, or send a message again that did not arrive."""
    order = queue.orders.find(order_id)
    if (resumed := go_on(queue, order_id)) or not order.is_undelivered:
        return resumed
    return _notify(queue, order)


def tell_problems(queue: WriteQueue) -> None:
    for problem in queue.problems:
        tell(f"Note: {problem}")


def has_failed(order: Order) -> bool:
    is_stuck = order.state == "waiting" and bool(order.reason)
    return order.is_undelivered or is_stuck or order.has_ended_badly or order.state == "running"


def _resume_or_end(queue: WriteQueue, order: Order) -> bool:
    if queue.can_resume(order):
        tell(f"Resuming order {order.id}")
        queue.orders.change(order.id, state="running")
        return _work(queue, order)
    queue.settle(order.id)
    if order.state == "waiting" and queue.orders.find(order.id).state != "waiting":
        _report(queue, order.id)
    return True


def _work(queue: WriteQueue, order: Order) -> bool:
    """False if Hermes could not be given the work."""
    for ending_signal in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending_signal) is signal.SIG_DFL:  # `nohup` must keep its meaning.
            signal.signal(ending_signal, signal.default_int_handler)
    ending = OrderRun(queue, order).run()
    state, reason = ending.state, ending.reason
    if state == "refused" and order.session:
        state, reason = "waiting", f"{reason}; once that is mended, run `run --resume {order.id}`"
    elif state == "completed" and queue.has_more_to_do(order):
        state = "waiting"
    elif state == "completed" and (undone := queue.left_undone(order)):
        state = _ENDING_AFTER.get(undone.state, "failed")
        reason = f"its work may be half done: action {undone.id} ({undone.preview.summary}) ended as {undone.state}"
    elif (
        state == "completed"
        and {action.state for action in queue.actions_of(order.id)} == {"rejected"}
        and order.session
    ):
        state, reason = "rejected", "none of its held actions ran"
    queue.orders.change(order.id, state=state, reason=reason, answer=ending.answer)
    _report(queue, order.id)
    return ending.state != "refused"


def _report(queue: WriteQueue, order_id: str) -> None:
    order = queue.orders.find(order_id)
    if order.notify and _is_worth_telling(queue, order):
        order = _notify(queue, order)
    if order.state not in OPEN_STATES:
        queue.close_order(order)
    else:
        queue.close_actions()


def _notify(queue: WriteQueue, order: Order) -> Order:
    return queue.orders.change(order.id, deliveries=(*order.deliveries, deliver(queue, order))) or order


def _is_worth_telling(queue: WriteQueue, order: Order) -> bool:
    """An ending is told once, and a wait only if the order is not about to go on by itself."""
    if order.state in OPEN_STATES:
        return bool(order.reason) or not queue.can_resume(order)
    if order.event and order.event.attempt > 1 and queue.failed_idle(order):
        return False  # The event's first failure was told.
    return all(delivery.about != order.state for delivery in order.deliveries)
