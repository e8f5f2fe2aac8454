"""`--notify`: an order's result, or its request for a decision, through `hermes send`."""

from ...execution.installed.chat_text import without_attachments
from ...execution.installed.hermes_command import run_hermes
from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.write.entries import excerpt
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Delivery, Order
from ...planner.errors import PlannerError
from ..terminal.output import one_line
from .showing import HEADLINES

MAX_LISTED = 10


def deliver(queue: WriteQueue, order: Order) -> Delivery:
    """A delivery has a receipt of its own, since that of a waiting order is still open."""
    receipt, target = new_receipt_id(), order.notify or ""
    message = without_attachments(_message(queue, order), target)
    opening = ReceiptEntry.opening(
        receipt,
        actor="planner",
        capability="notify",
        asked=excerpt(order.request, 2_000),
        rung=None,
        evidence=[f"order {order.id} is {order.state}"],
        decision="send",
        reason=f"the operator gave --notify {order.notify}",
        dry_run=False,
        order=order.id,
        message=message,
    )
    try:
        queue.receipts.append(opening)
        status, said = run_hermes(queue.home, "send", f"--to={order.notify}", text=message)
    except (PlannerError, OSError) as error:
        status, said = 1, str(error)
    sent = Delivery(
        receipt=receipt, target=target, about=order.state, outcome="failed" if status else "sent", result=excerpt(said)
    )
    with queue.deferring("the outcome of a delivery is missing from its receipt"):
        queue.receipts.append(ReceiptEntry.closing(receipt, outcome=sent.outcome, result=sent.result))
    return sent


def _message(queue: WriteQueue, order: Order) -> str:
    """Summaries only. A preview may hold what should not leave the machine."""
    lines = [f"Order {order.id} {HEADLINES[order.state]}: {one_line(excerpt(order.request), 200)}"]
    lines += [excerpt(text, 2_500) for text in (order.reason, order.answer) if text]
    if order.event and queue.failed_idle(order):
        lines.append("It changed nothing, so its event stays due. `hermes planner status` shows how that stands.")
    listed = queue.actions_of(order.id, "waiting", "proposed")
    for action in listed[:MAX_LISTED]:
        lines.append(f"- {action.id} ({action.preview.risk}): {one_line(excerpt(action.preview.summary), 160)}")
    if len(listed) > MAX_LISTED:
        lines.append(f"- and {len(listed) - MAX_LISTED} more")
    if order.state == "waiting":
        lines.append(
            f"Send `/planner queue` to see them, then `/planner approve {order.id[:8]} --workspace` for all, "
            "`/planner approve ID` or `/planner reject ID`. In a terminal, use `hermes planner queue`."
        )
    return "\n".join(lines)
