"""An order's life: it is opened, runs in one leg or several, and is closed."""

import signal
from collections.abc import Mapping, Sequence

from ...execution.write import entries, locks
from ...execution.write.ledger import Ledger
from ...execution.write.records import OPEN_STATES, Order, OrderState
from ..terminal.person import operator, tell
from .delivery import deliver
from .leg import Leg

_ENDING_AFTER: Mapping[str, OrderState] = {"stale": "stale", "expired": "expired", "unknown": "unknown"}


def tidy(ledger: Ledger) -> None:
    """Finish what time or a crash left undone. An order that has ended unattended is reported now."""
    ledger.tidy()
    for order in ledger.orders_to_close():
        with locks.claim(ledger.folder, order.id) as is_unattended:
            if is_unattended:
                _report(ledger, order.id)


def start(ledger: Ledger, order: Order, flags: Sequence[str]) -> Order:
    """The order as it then stands; or the earlier one that has its key, which is left alone."""
    with locks.claim(ledger.folder, order.id):
        with ledger.db.transaction():
            if earlier := ledger.orders.where("owner = ?", order.owner):
                locks.forget(ledger.folder, order.id)
                return earlier[0]
            ledger.orders.add(order)
            ledger.receipts.append(entries.order_opening(order, operator(), flags))
        tell(f"Order {order.id}{' (a dry run)' if order.dry_run else ''}")
        is_stuck = not _work(ledger, order)
    if not is_stuck:
        go_on(ledger, order.id)
    return ledger.orders.find(order.id)


def go_on(ledger: Ledger, order_id: str) -> Order | None:
    """Resume or end an order whose actions are all decided. None if it is not for this process to do so now."""
    latest = None
    # Asked again after each leg, with the lock let go: a decision made meanwhile found the lock taken.
    while (order := ledger.orders.find(order_id)).state == "waiting" and not ledger.has_undecided(order):
        with locks.claim(ledger.folder, order_id) as is_ours:
            if not is_ours:
                break
            is_stuck = not _resume_or_end(ledger, ledger.orders.find(order_id))
        latest = ledger.orders.find(order_id)
        if is_stuck:
            break
    return latest


def tell_problems(ledger: Ledger) -> None:
    for problem in ledger.problems:
        tell(f"Note: {problem}")


def has_failed(order: Order) -> bool:
    is_undelivered = bool(order.deliveries) and order.deliveries[-1]["outcome"] != "sent"
    is_stuck = order.state == "waiting" and bool(order.reason)
    return is_undelivered or is_stuck or order.state not in ("completed", "waiting", "rejected")


def _resume_or_end(ledger: Ledger, order: Order) -> bool:
    if ledger.can_resume(order):
        tell(f"Resuming order {order.id}")
        ledger.orders.change(order.id, state="running")
        return _work(ledger, order)
    ledger.settle(order.id)
    if order.state == "waiting" and ledger.orders.find(order.id).state != "waiting":
        _report(ledger, order.id)
    return True


def _work(ledger: Ledger, order: Order) -> bool:
    """False if Hermes could not be given the work."""
    for ending_signal in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending_signal) is signal.SIG_DFL:  # `nohup` must keep its meaning.
            signal.signal(ending_signal, signal.default_int_handler)
    ending = Leg(ledger, order).run()
    state, reason = ending.state, ending.reason
    if state == "refused" and order.session:
        state, reason = "waiting", f"{reason}; once that is mended, run `run --resume {order.id}`"
    elif state == "completed" and ledger.has_more_to_do(order):
        state = "waiting"
    elif state == "completed" and (undone := ledger.left_undone(order)):
        state = _ENDING_AFTER.get(undone.state, "failed")
        reason = f"its work may be half done: action {undone.id} ({undone.preview.summary}) ended as {undone.state}"
    ledger.orders.change(order.id, state=state, reason=reason, answer=ending.answer)
    _report(ledger, order.id)
    return ending.state != "refused"


def _report(ledger: Ledger, order_id: str) -> None:
    order = ledger.orders.find(order_id)
    if order.notify and _is_worth_telling(ledger, order):
        order = ledger.orders.change(order_id, deliveries=(*order.deliveries, deliver(ledger, order))) or order
    if order.state not in OPEN_STATES:
        ledger.close_order(order)
    else:
        ledger.close_actions()


def _is_worth_telling(ledger: Ledger, order: Order) -> bool:
    """An ending is told once, and a wait only if the order is not about to go on by itself."""
    if order.state in OPEN_STATES:
        return bool(order.reason) or not ledger.can_resume(order)
    return all(delivery["about"] != order.state for delivery in order.deliveries)
