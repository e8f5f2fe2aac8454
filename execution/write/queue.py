"""The queue of held actions and work orders, kept in step with their receipts.

A change of state is stored first and its receipt closed after, so whoever comes next can finish what a crash left.
"""

import json
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ...policy.authority.writes import FILE_TOOLS
from ..receipts.store import ReceiptStore
from ..storage.home import data_folder
from ..storage.sqlite_file import LOCK_WAIT_S
from . import entries, locks
from .database import QueueDatabase, RungTable, Table
from .records import (
    OPEN_STATES,
    Action,
    ActionState,
    Approval,
    FileState,
    GatedCall,
    Order,
    OrderState,
    TrustedCommand,
    WorkspaceApproval,
)

KEPT_S = 90 * 86_400
WEEK_S = 7 * 86_400
ENDED = "json_extract(body, '$.ended')"
EXPIRES = "json_extract(body, '$.expires')"
UNEXPIRED = f"{EXPIRES} > ?"
UNDECIDED = "state IN ('waiting', 'running')"
WENT_AHEAD = ("done", "failed", "granted", "answered")
_RAN = ("done", "failed")
_IS_OVER = f"closed = 0 AND state NOT IN {OPEN_STATES}"
_CRASHED = "its process ended before the outcome was recorded; check the target, since it is never retried"
_ENDINGS: tuple[OrderState, ...] = ("unknown", "rejected", "stale", "expired")
_LATE = "a receipt is late, and the next `queue` or `run` writes it"
log = logging.getLogger("hermes_planner")


class WriteQueue:
    """Cheap to make, and not for sharing between threads."""

    def __init__(self, home: Path, wait_s: float = LOCK_WAIT_S) -> None:
        self.home = home
        self.folder = data_folder(home)
        self.db = QueueDatabase(self.folder, wait_s)
        self.actions = Table(self.db, "actions", Action)
        self.orders = Table(self.db, "orders", Order)
        self.approvals = Table(self.db, "approvals", WorkspaceApproval)
        self.commands = Table(self.db, "commands", TrustedCommand)
        self.rungs = RungTable(self.db)
        self.receipts = ReceiptStore(self.folder)
        self.problems: list[str] = []
        """What could not be put on record after it had happened."""

    @contextmanager
    def deferring(self, consequence: str = _LATE) -> Iterator[None]:
        """For recording what has already happened. A failure must not make it look as if it had not."""
        try:
            yield
        except Exception as error:
            log.info("planner: %s: %r", consequence, error)
            if not any(problem.startswith(consequence) for problem in self.problems):
                self.problems.append(f"{consequence}: {error}")

    def enter(self, action: Action) -> None:
        """No receipt, no action."""
        with self.db.transaction():
            self.actions.add(action)
            self.receipts.append(entries.action_opening(action))

    def confirm_receipt(self, action: Action) -> None:
        """Raises unless the action's opening is in a store that can be written."""
        self.receipts.append(entries.action_opening(action))

    def waiting(self) -> list[Action]:
        return self.actions.where("state = 'waiting'")

    def actions_of(self, conversation: str, *states: ActionState) -> list[Action]:
        """All of them, unless states are named."""
        in_states = f"AND state IN ({', '.join('?' for _ in states)})" if states else ""
        return self.actions.where(f"owner = ? {in_states}", conversation, *states)

    def twins_of(self, call: GatedCall, state: ActionState) -> list[Action]:
        """The unexpired actions for the same call in the same conversation."""
        same = f"owner = ? AND state = ? AND json_extract(body, '$.digest') = ? AND {UNEXPIRED}"
        return self.actions.where(same, call.conversation, state, call.digest, time.time())

    def count_held(self, conversation: str) -> int:
        held = f"owner = ? AND state IN ('waiting', 'proposed') AND {UNEXPIRED}"
        return self.actions.count(held, conversation, time.time())

    def decisions_on(self, tool: str) -> list[Action]:
        """The calls of a tool that a person rejected, or approved and that then succeeded. The latest comes first."""
        ended = self.actions.where("state IN ('done', 'rejected') AND json_extract(body, '$.call.tool') = ?", tool)
        by_a_person = [action for action in ended if action.decided and not action.is_covered]
        return sorted(by_a_person, key=lambda action: action.decided or 0, reverse=True)

    def active_approvals(self, conversation: str) -> list[WorkspaceApproval]:
        return self.approvals.where("owner = ? AND state = 'granted'", conversation)

    def end_approval(self, approval: Approval, reason: str) -> None:
        table = self.approvals if isinstance(approval, WorkspaceApproval) else self.commands
        if ended := table.change(approval.id, ["granted"], state="ended", reason=entries.excerpt(reason)):
            self._close_approval(table, ended)

    def _close_approval(self, table: Table[Any], approval: Approval) -> None:
        if isinstance(approval, WorkspaceApproval):
            shutil.rmtree(approval.temporary, ignore_errors=True)
        with self.deferring():
            self.receipts.extend([entries.approval_opening(approval), entries.approval_closing(approval)])
            table.mark_closed(approval.id)

    def was_edited_only_by_us(self, then: FileState, now: FileState) -> bool:
        """Whether approved or trusted edits account for all that became of a file."""
        edits = "state = 'done' AND json_extract(body, '$.left[0]') IS NOT NULL AND instr(body, ?)"
        steps = [
            (before.content, after.content)
            for action in self.actions.where(edits, json.dumps(then.real))
            for before, after in zip(action.preview.targets, action.left, strict=True)
            if after.real == then.real
        ]
        reached = {then.content}
        while further := {after for before, after in steps if before in reached} - reached:
            reached |= further
        return now.real == then.real and now.content in reached

    def left_undone(self, order: Order) -> Action | None:
        """An action that nobody refused, that is not known to have done its work, and that no later one made up for."""
        actions = self.actions_of(order.id)
        for index, action in enumerate(actions):
            is_edit = action.call.tool in FILE_TOOLS
            if action.state in ("stale", "expired", "unknown") or (is_edit and action.state in ("failed", "refused")):
                was_held = not action.preview.refusal  # The model is told at once of an edit that is never held.
                if was_held and not any(_makes_up_for(later, action) for later in actions[index + 1 :]):
                    return action
        return None

    def failed_idle(self, order: Order) -> bool:
        """Whether it failed before any of its actions ran or was decided, so that nothing would be done twice."""
        untouched = (each.state == "withdrawn" or each.preview.refusal for each in self.actions_of(order.id))
        return order.has_ended_badly and all(untouched)

    def result_of(self, action: Action) -> str:
        """A tool's output is erased from the queue once the model has heard it. Its receipt still has it."""
        if action.state in _RAN and not action.result:
            with suppress(PlannerError):
                return str(self.receipts.find(action.id).stored.get("result", ""))
        return action.result

    def news(self, conversation: str) -> list[Action]:
        """The decisions that the model has not heard of."""
        untold = f"owner = ? AND NOT {UNDECIDED} AND state != 'proposed' AND NOT json_extract(body, '$.reported')"
        return self.actions.where(untold, conversation)

    def mark_reported(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self.actions.change(action.id, [action.state], reported=True)
            self._erase_outputs("id = ?", action.id)

    def _erase_outputs(self, condition: str, *parameters: object) -> None:
        self.actions.erase("result", f"state IN {_RAN} AND ({condition})", *parameters)

    def undecided(self, conversation: str) -> list[str]:
        return self.actions.ids(f"owner = ? AND {UNDECIDED} AND {UNEXPIRED}", conversation, time.time())

    def has_undecided(self, order: Order) -> bool:
        return self.actions.count(f"owner = ? AND {UNDECIDED}", order.id) > 0

    def can_resume(self, order: Order) -> bool:
        """Whether every held action is decided, and the model has something to go on with."""
        return order.state == "waiting" and not self.has_undecided(order) and self.has_more_to_do(order)

    def has_more_to_do(self, order: Order) -> bool:
        return any(map(calls_for_a_turn, self.news(order.id))) or self.has_undecided(order)

    def spend_call(self, order_id: str) -> bool:
        """Count one model call, unless the order's budget is used up."""
        with self.db.transaction():
            order = self.orders.find(order_id)
            if order.model_calls >= order.max_calls:
                self.orders.change(order_id, wants_more_calls=True)
                return False
            self.orders.change(order_id, model_calls=order.model_calls + 1)
            return True

    def tidy(self) -> None:
        """Expire what is overdue, record what crashed, and close the receipts of the actions that are over."""
        if not self.db.path.exists():
            return
        now = time.time()
        for action in self.actions.where(f"state IN ('waiting', 'granted') AND NOT {UNEXPIRED}", now):
            self.actions.change(action.id, [action.state], state="expired", result="it expired", reported=False)
        for action in self.actions.where("state = 'running'"):
            with locks.claim(self.folder, action.id) as is_abandoned:
                if is_abandoned:
                    self.actions.change(action.id, ["running"], state="unknown", result=_CRASHED, reported=False)
        for order in self.orders.where("state IN ('running', 'waiting')"):
            if order.state == "running" or not self.has_more_to_do(order):
                with locks.claim(self.folder, order.id) as is_unattended:
                    if is_unattended:
                        self.settle(order.id)
        for table, reason in ((self.approvals, "it expired"), (self.commands, "its approval expired")):
            for approval in table.where(f"state = 'granted' AND NOT {UNEXPIRED}", now):
                self.end_approval(approval, reason)
            for approval in table.where(_IS_OVER):
                self._close_approval(table, approval)
        self.close_actions()
        self._erase_outputs(f"json_extract(body, '$.reported') OR {EXPIRES} < ?", now - WEEK_S)
        self.orders.erase("opening", "1")
        for name in ("approvals", "commands"):
            self.db.execute(f"DELETE FROM {name} WHERE closed = 1 AND {EXPIRES} < ?", now - KEPT_S)
        old = f"(state = 'proposed' AND {EXPIRES} < ?) OR {EXPIRES} < ?"
        self.db.execute(f"DELETE FROM actions WHERE closed = 1 AND ({old})", now, now - KEPT_S)

    def orders_to_close(self) -> list[Order]:
        return self.orders.where(_IS_OVER)

    def close_actions(self) -> None:
        with self.deferring():  # One failure ends the round, since each can take seconds.
            for action in self.actions.where(_IS_OVER):
                self._close(action)

    def close_order(self, order: Order) -> None:
        for action in self.actions_of(order.id, "waiting", "granted"):
            result = f"its order ended ({order.state}) first"
            self.actions.change(action.id, [action.state], state="withdrawn", result=result)
        for approval in self.active_approvals(order.id):
            self.end_approval(approval, f"its order ended ({order.state})")
        if order.ended is None:
            self.orders.change(order.id, ended=time.time())
        self.close_actions()
        with self.deferring():
            # An opening is stored once. It is offered again in case a damaged store was moved away.
            self.receipts.append(entries.order_opening(order, "operator", ()))
            self.receipts.append(entries.order_closing(order, self.actions_of(order.id)))
            with self.db.transaction():
                self.orders.mark_closed(order.id)
                self.orders.erase("opening", "id = ?", order.id)
                self._erase_outputs("owner = ?", order.id)
            locks.forget(self.folder, order.id)

    def close_action(self, action: Action) -> None:
        with self.deferring():
            self._close(action)

    def _close(self, action: Action) -> None:
        self.confirm_receipt(action)
        self.receipts.append(entries.action_closing(action))
        with self.db.transaction():
            if action.state != "proposed":
                call = action.call.model_copy(update={"arguments": {}, "asked": ""})
                preview = action.preview.model_copy(update={"text": "", "pinned": None})
                self.actions.change(action.id, call=call, preview=preview)
            self.actions.mark_closed(action.id)
            self._erase_outputs("id = ? AND json_extract(body, '$.reported')", action.id)
        locks.forget(self.folder, action.id)

    def settle(self, order_id: str) -> None:
        """For an order that no Hermes works on. The caller holds its lock."""
        with self.db.transaction():
            order = self.orders.find(order_id)
            if order.state == "running" and order.session and self.has_more_to_do(order):
                self.orders.change(order.id, state="waiting")
            elif order.state == "running":
                self.orders.change(order.id, state="unknown", reason="its process ended before the order did")
            elif order.state == "waiting" and not self.has_more_to_do(order):
                states = {action.state for action in self.news(order.id)}
                otherwise: OrderState = "failed" if "refused" in states else "unknown"
                ending = next((ending for ending in _ENDINGS if ending in states), otherwise)
                reason = f"none of its held actions {'is known to have run' if ending == 'unknown' else 'ran'}"
                # Its last answer said that it was waiting.
                self.orders.change(order.id, state=ending, reason=reason, answer="")


def calls_for_a_turn(news: Action) -> bool:
    """It went ahead, or the person said why not, which the model can answer with a changed plan."""
    return news.state in WENT_AHEAD or (news.state == "rejected" and bool(news.result))


def _makes_up_for(later: Action, earlier: Action) -> bool:
    """It was asked for once the earlier one's fate could be known, and is the same call or edits the same files."""
    files = [{target.real for target in action.preview.targets} for action in (earlier, later)]
    edits_them = {earlier.call.tool, later.call.tool} <= set(FILE_TOOLS) and files[0] <= files[1]
    is_known = later.call.turn != earlier.call.turn or earlier.is_covered
    is_retry = is_known and later.state in ("done", "rejected")
    return is_retry and (edits_them or later.digest == earlier.digest)
