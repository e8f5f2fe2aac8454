"""The queue of held actions and work orders, kept in step with their receipts.

A change of state is stored first and its receipt closed after, so whoever comes next can finish what a crash left.
Work in progress holds a lock, which the kernel drops if its process dies.
"""

import fcntl
import logging
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ...policy.authority.writes import WriteSettings
from ..receipts.entry import ReceiptEntry
from ..receipts.store import ReceiptStore
from ..storage.home import data_folder, make_private
from ..storage.locking import claimed, is_held, locked
from ..storage.sqlite_file import LOCK_WAIT_S
from ..storage.toml_files import load_settings
from . import entries
from .database import QueueDatabase, RungTable, Table
from .records import OPEN_STATES, Action, ActionState, GatedCall, Order, TrustedCommand, WorkspaceApproval

KEPT_S = 90 * 86_400
WEEK_S = 7 * 86_400
ENDED = "json_extract(body, '$.ended')"
EXPIRES = "json_extract(body, '$.expires')"
UNEXPIRED = f"{EXPIRES} > ?"
UNDECIDED = "state IN ('waiting', 'running')"
IS_OVER = f"closed = 0 AND state NOT IN {OPEN_STATES}"
_RAN = ("done", "failed")
# Until then the queue keeps a call's output, since its receipt may be masked, pruned or locked.
_IS_HEARD = f"state IN {_RAN} AND json_extract(body, '$.reported')"
_CRASHED = "its process ended before the outcome was recorded; check the target, since it is never retried"
_LATE = "a receipt is late, and the next `queue` or `run` writes it"
log = logging.getLogger("hermes_planner")


class WriteQueue:
    """One home's queue. It is cheap to make, and not for sharing between threads."""

    def __init__(self, home: Path, wait_s: float = LOCK_WAIT_S) -> None:
        self.home, self.folder = home, data_folder(home)
        self.db = QueueDatabase(self.folder, wait_s)
        self.actions = Table(self.db, "actions", Action)
        self.orders = Table(self.db, "orders", Order)
        self.approvals = Table(self.db, "approvals", WorkspaceApproval)
        self.commands = Table(self.db, "commands", TrustedCommand)
        self.rungs = RungTable(self.db)
        self.receipts = ReceiptStore(self.folder)
        self.problems: list[str] = []
        """What could not be put on record after it had happened."""

    @cached_property
    def readable_settings(self) -> WriteSettings | None:
        """`[writes]`, or None for a broken config, which suspends all trust but keeps no call from the queue."""
        try:
            return load_settings(self.folder).writes
        except PlannerError as error:
            log.warning("planner: %s", error)
            return None

    @property
    def settings(self) -> WriteSettings:
        return self.readable_settings or WriteSettings()

    @contextmanager
    def deferring(self, consequence: str = _LATE) -> Iterator[None]:
        """Wraps the recording of what has already happened, which a failure must not make look undone."""
        try:
            yield
        except Exception as error:
            log.info("planner: %s: %r", consequence, error)
            if not any(problem.startswith(consequence) for problem in self.problems):
                self.problems.append(f"{consequence}: {error}")

    # What waits, and what the model has yet to hear.

    def waiting(self) -> list[Action]:
        return self.actions.where("state = 'waiting'")

    def actions_of(self, conversation: str, *states: ActionState) -> list[Action]:
        """A conversation's actions: all of them, unless states are named."""
        in_states = f"AND state IN ({', '.join('?' for _ in states)})" if states else ""
        return self.actions.where(f"owner = ? {in_states}", conversation, *states)

    def actions_for(self, call: GatedCall, state: ActionState) -> list[Action]:
        """The unexpired actions for the same call in the same conversation."""
        same = f"owner = ? AND state = ? AND json_extract(body, '$.digest') = ? AND {UNEXPIRED}"
        return self.actions.where(same, call.conversation, state, call.digest, time.time())

    def decisions_on(self, tool: str) -> list[Action]:
        """The calls of a tool that a person rejected, or approved and that then succeeded. The latest comes first."""
        ended = self.actions.where("state IN ('done', 'rejected') AND json_extract(body, '$.call.tool') = ?", tool)
        by_a_person = [action for action in ended if action.decided and not action.is_covered]
        return sorted(by_a_person, key=lambda action: action.decided or 0, reverse=True)

    def active_approvals(self, conversation: str) -> list[WorkspaceApproval]:
        return self.approvals.where("owner = ? AND state = 'granted'", conversation)

    def has_undecided(self, conversation: str) -> bool:
        return self.actions.count(f"owner = ? AND {UNDECIDED}", conversation) > 0

    def news(self, conversation: str) -> list[Action]:
        """The decisions that the model has not heard of."""
        untold = f"owner = ? AND NOT {UNDECIDED} AND state != 'proposed' AND NOT json_extract(body, '$.reported')"
        return self.actions.where(untold, conversation)

    def mark_reported(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self.actions.change(action.id, [action.state], reported=True)
            self.actions.erase("result", f"id = ? AND {_IS_HEARD}", action.id)

    def result_of(self, action: Action) -> str:
        """What its tool answered. Once the model has heard that, only its receipt has it."""
        if action.state in _RAN and not action.result:
            with suppress(PlannerError):
                return str(self.receipts.find(action.id).stored.get("result", ""))
        return action.result

    # Receipts.

    def enter(self, action: Action) -> None:
        """Stores an action and opens its receipt, or does neither. No receipt, no action."""
        with self.db.transaction():
            self.actions.add(action)
            self.confirm_receipt(action)

    def confirm_receipt(self, action: Action) -> None:
        """Raises unless the action's opening is in a store that can be written."""
        self.receipts.append(entries.action_opening(action))

    def close_actions(self) -> None:
        """Closes the receipt of each action that is over, and erases its arguments, which may hold a secret."""
        with self.deferring():  # One failure ends the round, since each can take seconds.
            for action in self.actions.where(IS_OVER):
                self.receipts.extend([entries.action_opening(action), entries.action_closing(action)])
                with self.db.transaction():
                    if action.state != "proposed":
                        summary = entries.excerpt(action.preview.summary)
                        self.actions.change(
                            action.id,
                            call=action.call.replace(arguments={}, asked=""),
                            preview=action.preview.replace(summary=summary, text="", pinned=None),
                            result="" if action.state in _RAN and action.reported else action.result,
                        )
                    self.actions.mark_closed(action.id)
                self.forget_lock(action.id)

    def grant(self, approval: WorkspaceApproval | TrustedCommand) -> None:
        with self.db.transaction():
            self._table_of(approval).add(approval)
            self.receipts.append(entries.approval_opening(approval))

    def end_approval(self, approval: WorkspaceApproval | TrustedCommand, reason: str) -> None:
        """Ends it, unless it has ended already, and closes its receipt."""
        table = self._table_of(approval)
        table.change(approval.id, ["granted"], state="ended", reason=entries.excerpt(reason))
        if isinstance(approval, WorkspaceApproval):
            shutil.rmtree(approval.temporary, ignore_errors=True)
        with self.deferring():
            closing = ReceiptEntry.closing(approval.id, outcome="completed", result=table.find(approval.id).reason)
            self.receipts.extend([entries.approval_opening(approval), closing])
            table.mark_closed(approval.id)

    def _table_of(self, approval: WorkspaceApproval | TrustedCommand) -> Table[Any]:
        return self.approvals if isinstance(approval, WorkspaceApproval) else self.commands

    def tidy(self) -> None:
        """Expires what is overdue, records what crashed, closes the receipts, and removes what is old."""
        if not self.db.path.exists():
            return
        now = time.time()
        for action in self.actions.where(f"state IN ('waiting', 'granted') AND NOT {UNEXPIRED}", now):
            self.actions.change(action.id, [action.state], state="expired", result="it expired", reported=False)
        for id in self.actions.ids("state = 'running'"):
            with self.claim(id) as is_abandoned:
                if is_abandoned:
                    self.actions.change(id, ["running"], state="unknown", result=_CRASHED, reported=False)
        due = f"closed = 0 AND (state = 'ended' OR NOT {UNEXPIRED})"
        for table in (self.approvals, self.commands):
            for approval in table.where(due, now):
                self.end_approval(approval, "its approval expired")
        self.close_actions()
        old = f"{EXPIRES} < CASE state WHEN 'proposed' THEN ? ELSE ? END"
        is_spent = "closed = 1 AND owner NOT IN (SELECT id FROM orders WHERE closed = 0)"
        with self.db.transaction():
            self.actions.erase("result", f"{_IS_HEARD} OR state IN {_RAN} AND {EXPIRES} < ?", now - WEEK_S)
            self.orders.erase("opening")  # An earlier release kept it.
            for name in ("actions", "approvals", "commands"):
                self.db.execute(f"DELETE FROM {name} WHERE {is_spent} AND {old}", now, now - KEPT_S)

    # Locks.

    def claim(self, id: str) -> AbstractContextManager[bool]:
        """Takes an action or an order for this process, and says whether it could. It never waits."""
        return claimed(make_private(self.folder) / "locks" / id)

    def is_claimed(self, id: str) -> bool:
        return is_held(self.folder / "locks" / id)

    def forget_lock(self, id: str) -> None:
        """Removes the lock of work that is over. Any sooner, two processes could lock two files of one name."""
        (self.folder / "locks" / id).unlink(missing_ok=True)

    def editing(self) -> AbstractContextManager[None]:
        """Makes approved edits take turns, since two at once could each lose the other's change."""
        return locked(make_private(self.folder) / "locks" / "edits")

    def asking(self, conversation: str) -> AbstractContextManager[None]:
        """Lets a conversation's person be asked one thing at a time, since a button does not name its call."""
        return locked(self._lock_of(conversation, "asking"))

    def working(self, conversation: str) -> AbstractContextManager[None]:
        """Makes the calls in an approved workspace take turns, so that each change has one author."""
        return locked(self._lock_of(conversation, "working"))

    @contextmanager
    def deciding(self, conversation: str) -> Iterator[None]:
        """Keeps a conversation from going on until all that one decision approved has run. Others may decide too."""
        with self._lock_of(conversation, "deciding").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    def is_being_decided(self, conversation: str) -> bool:
        with self._lock_of(conversation, "deciding").open("a") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
        return True

    def _lock_of(self, conversation: str, purpose: str) -> Path:
        """Conversations never end, so their locks cannot be removed. They share a few thousand names instead."""
        locks = make_private(make_private(self.folder) / "locks")
        return locks / f"{purpose}-{zlib.crc32(conversation.encode()) % 4_096}"
