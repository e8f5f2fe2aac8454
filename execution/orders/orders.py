"""An order's life: it is opened, is worked on by one Hermes or by several in turn, is reported, and is closed."""

import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...planner.errors import PlannerError
from ..installed.chat_text import without_attachments
from ..installed.hermes_command import run_hermes
from ..receipts.entry import ReceiptEntry
from ..write.entries import excerpt, headline, order_closing, order_opening
from ..write.queue import WriteQueue
from ..write.records import HEADLINES, OPEN_STATES, Action, Delivery, Order, OrderState
from ..write.undo.journal import Journal
from ..write.undo.pruning import prune
from .order_run import OrderRun
from .requests import Person

MAX_LISTED = 10
_ENDINGS: tuple[OrderState, ...] = ("unknown", "rejected", "stale", "expired")


class Orders:
    """The orders of one home, as one command works on them. Its `person` hears how the work goes."""

    def __init__(self, home: Path, person: Person) -> None:
        self.queue, self.person = WriteQueue(home), person

    def tidy(self) -> None:
        """Finishes what time or a crash left undone. An order that has ended unattended is reported now."""
        queue = self.queue
        queue.tidy()
        with queue.deferring("old saved files could not be removed"):
            prune(Journal(queue), time.time())
        for order in queue.orders.where("closed = 0"):
            if order.state != "waiting" or not self._has_more_to_do(order):
                with queue.claim(order.id) as is_unattended:
                    if is_unattended:
                        self._settle(order.id)

    def start(self, order: Order, flags: Sequence[str]) -> Order:
        """Runs an order once, and gives it as it then stands; or else the earlier one that has its id or its key.

        One whose process died before Hermes had it is taken up.
        """
        queue = self.queue
        with queue.claim(order.id) as is_ours:
            with queue.db.transaction():
                if not (earlier := queue.orders.where("id = ? OR owner = ?", order.id, order.owner)):
                    queue.orders.add(order)
                    queue.receipts.append(order_opening(order, flags))
            stored = earlier[0] if earlier else order
            is_due = is_ours and stored.id == order.id and stored.state == "running" and not stored.session
            has_worked = is_due and self._work(stored, f"Order {order.id}{' (a dry run)' if order.dry_run else ''}")
        if stored.id != order.id:
            queue.forget_lock(order.id)
        return (has_worked and self.go_on(order.id)) or queue.orders.find(stored.id)

    def go_on(self, id: str) -> Order | None:
        """Resumes or ends an order whose actions are all decided. None if it is not for this process to do so now."""
        queue, latest, is_stuck = self.queue, None, False
        # Asked again after each run, with the lock let go: a decision made meanwhile found the lock taken.
        while not is_stuck and queue.orders.find(id).state == "waiting" and not queue.has_undecided(id):
            with queue.claim(id) as is_ours:
                if not is_ours:
                    break
                if self.can_resume(order := queue.orders.find(id)):
                    queue.orders.change(id, state="running")
                    is_stuck = not self._work(order, f"Resuming order {id}")
                else:
                    self._settle(id)
            latest = queue.orders.find(id)
        return latest

    def resume(self, order: Order) -> Order | None:
        """At a person's command: goes on with a decided order, or sends a message again that did not arrive."""
        return self.go_on(order.id) or (self._notify(order) if order.is_undelivered else None)

    def can_resume(self, order: Order) -> bool:
        """Whether every held action is decided, and the model has something to go on with."""
        return order.state == "waiting" and not self.queue.has_undecided(order.id) and self._has_more_to_do(order)

    def failed_idle(self, order: Order) -> bool:
        """Whether it failed before any of its actions ran or was decided, so that nothing would be done twice.

        A routine's own steps do not count: the next order makes none, and hands their results to the model.
        """
        return order.has_ended_badly and all(
            each.state == "withdrawn"
            or each.preview.refusal
            or (each.call.actor == "routine" and each.trusted_by and each.state != "unknown")
            for each in self.queue.actions_of(order.id)
        )

    def _has_more_to_do(self, order: Order) -> bool:
        return self.queue.has_undecided(order.id) or any(each.calls_for_a_turn for each in self.queue.news(order.id))

    def _work(self, order: Order, announcement: str) -> bool:
        """Has one Hermes work on the order, and says whether it could be given the work."""
        self.person.tell(announcement)
        for ending_signal in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(ending_signal) is signal.SIG_DFL:  # `nohup` must keep its meaning.
                signal.signal(ending_signal, signal.default_int_handler)
        state, reason, answer = ending = OrderRun(self.queue, order, self.person).run()
        actions = self.queue.actions_of(order.id)
        if state == "refused" and order.session:
            state, reason = "waiting", f"{reason}; once that is mended, run `run --resume {order.id}`"
        elif state == "completed" and self._has_more_to_do(order):
            state = "waiting"
        elif state == "completed" and (undone := _left_undone(actions)):
            state = next((each for each in _ENDINGS if each == undone.state), "failed")
            reason = f"its work may be half done: action {undone.id} ({undone.preview.summary}) ended as {undone.state}"
        elif state == "completed" and order.session and {action.state for action in actions} == {"rejected"}:
            state, reason = "rejected", "none of its held actions ran"
        self.queue.orders.change(order.id, state=state, reason=reason, answer=answer)
        self._report(order.id)
        return ending.state != "refused"

    def _settle(self, id: str) -> None:
        """Works out how an order stands that no Hermes works on, and reports its end. The caller holds its lock."""
        queue = self.queue
        with queue.db.transaction():
            order = queue.orders.find(id)
            can_wait = order.state == "waiting" or (order.state == "running" and order.session)
            if can_wait and self._has_more_to_do(order):
                queue.orders.change(id, state="waiting")
                return
            if order.state == "running":
                queue.orders.change(id, state="unknown", reason="its process ended before the order did")
            elif order.state == "waiting":
                states = {action.state for action in queue.news(id)}
                otherwise: OrderState = "failed" if "refused" in states else "unknown"
                ending = next((ending for ending in _ENDINGS if ending in states), otherwise)
                reason = f"none of its held actions {'is known to have run' if ending == 'unknown' else 'ran'}"
                queue.orders.change(id, state=ending, reason=reason, answer="")  # Its answer said that it was waiting.
        self._report(id)

    def _report(self, id: str) -> None:
        """Tells of an ending once, and of a wait only if the order is not about to go on by itself."""
        order = self.queue.orders.find(id)
        if order.state in OPEN_STATES:
            is_news = bool(order.reason) or not self.can_resume(order)
        else:  # Of an event, only the first failure is told.
            is_a_retry = order.event and order.event.attempt > 1 and self.failed_idle(order)
            is_news = not is_a_retry and all(delivery.about != order.state for delivery in order.deliveries)
        if order.notify and is_news:
            order = self._notify(order)
        if order.state in OPEN_STATES:
            self.queue.close_actions()
        else:
            self._close(order)

    def _notify(self, order: Order) -> Order:
        """Sends `--notify`'s message. It has a receipt of its own, since that of a waiting order is still open."""
        queue, target = self.queue, order.notify or ""
        opening = ReceiptEntry.opening(
            actor="planner",
            capability="notify",
            asked=excerpt(order.request, 2_000),
            evidence=[f"order {order.id} is {order.state}"],
            decision="send",
            reason=f"the operator gave --notify {target}",
            order=order.id,
            message=(message := without_attachments(self._message(order), target)),
        )
        try:
            queue.receipts.append(opening)
            status, said = run_hermes(queue.home, "send", f"--to={target}", text=message)
        except (PlannerError, OSError) as error:
            status, said = 1, str(error)
        outcome: Literal["sent", "failed"] = "failed" if status else "sent"
        sent = Delivery(
            receipt=opening.receipt, target=target, about=order.state, outcome=outcome, result=excerpt(said)
        )
        with queue.deferring("the outcome of a delivery is missing from its receipt"):
            queue.receipts.append(ReceiptEntry.closing(sent.receipt, outcome=outcome, result=sent.result))
        return queue.orders.change(order.id, deliveries=(*order.deliveries, sent)) or order

    def _message(self, order: Order) -> str:
        """Sums the order up. It has no preview, which may hold what should not leave the machine."""
        lines = [f"Order {order.id} {HEADLINES[order.state]}: {headline(order.request, 200)}"]
        lines += [excerpt(text, 2_500) for text in (order.reason, order.answer) if text]
        if order.event and self.failed_idle(order):
            lines.append("The model did nothing, so its event stays due. `hermes planner status` shows more.")
        listed = self.queue.actions_of(order.id, "waiting", "proposed")
        lines += [
            f"- {each.id} ({each.preview.risk}): {headline(each.preview.summary, 160)}" for each in listed[:MAX_LISTED]
        ]
        if len(listed) > MAX_LISTED:
            lines.append(f"- and {len(listed) - MAX_LISTED} more")
        if order.state == "waiting":
            lines.append(
                f"Send `/planner queue` to see them, then `/planner approve {order.id[:8]} --workspace` for all, "
                "`/planner approve ID` or `/planner reject ID`. In a terminal, use `hermes planner queue`."
            )
        return "\n".join(lines)

    def _close(self, order: Order) -> None:
        """Withdraws what an ended order still holds, and closes its receipt."""
        queue = self.queue
        for action in queue.actions_of(order.id, "waiting", "granted"):
            result = f"its order ended ({order.state}) first"
            queue.actions.change(action.id, [action.state], state="withdrawn", result=result)
        for approval in queue.active_approvals(order.id):
            queue.end_approval(approval, f"its order ended ({order.state})")
        queue.orders.change(order.id, ended=order.ended or time.time(), event_data="")
        queue.close_actions()
        with queue.deferring():
            # An opening is stored once. It is offered again in case a damaged store was moved away.
            queue.receipts.extend([order_opening(order, ()), order_closing(order, queue.actions_of(order.id))])
            queue.orders.mark_closed(order.id)
            queue.forget_lock(order.id)


def _left_undone(actions: Sequence[Action]) -> Action | None:
    """An action that nobody refused, that is not known to have done its work, and that no later one made up for."""
    for index, action in enumerate(actions):
        has_failed = action.state in ("stale", "expired", "unknown") or (
            action.is_edit and action.state in ("failed", "refused")
        )
        was_held = not action.preview.refusal  # The model is told at once of an edit that is never held.
        if has_failed and was_held and not any(_makes_up_for(later, action) for later in actions[index + 1 :]):
            return action
    return None


def _makes_up_for(later: Action, earlier: Action) -> bool:
    """Whether it is the same call, or edits the same files, and came once the earlier one's fate could be known."""
    files = [{target.real for target in action.preview.targets} for action in (earlier, later)]
    is_the_same = later.digest == earlier.digest or (earlier.is_edit and later.is_edit and files[0] <= files[1])
    is_known = later.call.turn != earlier.call.turn or earlier.is_covered
    return is_the_same and is_known and later.state in ("done", "rejected")
