"""Decides on each call that is not a read: a grant or trust lets it run, and otherwise it is held."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ...policy.authority.trust import covers
from ...policy.authority.writes import FILE_TOOLS, PlannedCall, WriteSettings, foresaw
from ..storage.toml_files import load_settings
from . import locks, notices
from .entries import excerpt
from .preview import Surroundings, preview
from .queue import WriteQueue
from .records import Action, GatedCall, Order
from .targets import first_change, is_plain, look_at

MAX_WAITING = 200
MAX_ARGUMENT_CHARS = 4 << 20
log = logging.getLogger("hermes_planner")


class Admission:
    """One for each call. Whatever it raises, the gate answers by holding the call."""

    def __init__(self, home: Path, call: GatedCall, around: Surroundings, tasks: Sequence[PlannedCall] | None) -> None:
        # 1e999 reads as infinity. Stored, that is no JSON, and SQLite would fail on every later query.
        if len(json.dumps(call.arguments, allow_nan=False)) > MAX_ARGUMENT_CHARS:
            raise PlannerError("the call's arguments are larger than 4 MiB")
        self._queue = WriteQueue(home)
        self._call, self._around = call, around
        self._order: Order | None = self._queue.orders.find(call.order) if call.order else None
        self._tasks = self._order.tasks if self._order else tasks
        self._rung = self._queue.rungs.of(call.tool)

    def screen(self) -> str | None:
        """Hold the call and say so, unless `admit` would let it run."""
        if self._grant():
            return None
        action = self._draft()
        return None if action.trusted_by else self._hold(action)

    def admit(self, stack: ExitStack) -> Action | str:
        """The action, now running for as long as `stack` is open; or, for a call that is held, what to say."""
        grant = self._grant()
        if grant and stack.enter_context(locks.claim(self._queue.folder, grant.id)):
            self._queue.confirm_receipt(grant)
            if taken := self._queue.actions.change(grant.id, ["granted"], state="running", reported=True):
                return taken
        action = self._draft()
        if not action.trusted_by:
            return self._hold(action)
        stack.enter_context(locks.claim(self._queue.folder, action.id))
        self._queue.enter(action)
        return action

    def finish(self, action: Action, result: object) -> None:
        record_result(self._queue, action, result)

    def _why_only_proposed(self) -> str | None:
        if self._order and self._order.dry_run:
            return "this is a dry run"
        return f"{self._call.tool} is at rung propose" if self._rung.rung == "propose" else None

    def _grant(self) -> Action | None:
        if self._why_only_proposed():
            return None
        grants = self._queue.twins_of(self._call, "granted")
        return next((grant for grant in grants if not first_change(grant.preview.targets)), None)

    def _draft(self) -> Action:
        call, shown = self._call, preview(self._call, self._around)
        files = [target.real for target in shown.targets] if call.tool in FILE_TOOLS else []
        settings, tasks = readable_settings(self._queue.folder), self._tasks
        foreseen = None if tasks is None else foresaw(tasks, call.tool, call.arguments, files, self._resolve)
        action = partial(Action.new, call, shown, (settings or WriteSettings()).expiry_s, foreseen=foreseen)
        if shown.refusal:
            return action(state="refused", result=excerpt(shown.refusal), reported=True)
        if reason := self._why_only_proposed():
            return action(state="proposed", result=reason)
        if settings and shown.risk == "change" and not shown.warning and self._is_trusted(files):
            return action(state="running", trusted_by=self._rung.receipt, reported=True)
        return action()

    def _resolve(self, path: str) -> str:
        return realpath(self._around.locate(path))

    def _is_trusted(self, files: list[str]) -> bool:
        if not (self._rung.receipt and covers(self._rung, files, self._around.protected) and all(map(is_plain, files))):
            return False
        try:
            from ..authority.state import is_paused  # Here, so that the queue works even if this does not load.

            return not is_paused(self._queue.folder)
        except Exception as error:
            log.warning("planner: no write is trusted, since it is unknown whether the layer is paused: %r", error)
            return False

    def _hold(self, action: Action) -> str:
        queue = self._queue
        with queue.db.transaction():
            for twin in queue.twins_of(action.call, action.state):
                if twin.preview.targets == action.preview.targets:
                    return notices.held(twin)
            if queue.count_held(action.owner) >= MAX_WAITING:
                raise PlannerError(f"this conversation already has {MAX_WAITING} held calls")
            queue.enter(action)
        if action.state != "waiting":
            queue.close_action(action)
        return notices.held(action)


def readable_settings(folder: Path) -> WriteSettings | None:
    """None for a broken config, which suspends all trust and must not keep a call from the queue."""
    try:
        return load_settings(folder).writes
    except PlannerError as error:
        log.warning("planner: %s", error)
        return None


def record_result(queue: WriteQueue, action: Action, result: object) -> Action:
    """End a running action with what Hermes's tool returned. It has run, whether or not that can be stored."""
    text = result if isinstance(result, str) else json.dumps(result, default=str)
    outcome: dict[str, Any] = {"state": "failed" if _is_failure(text) else "done", "result": excerpt(text)}
    if action.call.tool in FILE_TOOLS:
        outcome["left"] = tuple(look_at(target.path) for target in action.preview.targets)
    ended = action.model_copy(update=outcome)
    with queue.deferring(f"the queue could not store this outcome, and will call action {action.id} unknown"):
        queue.close_action(queue.actions.change(action.id, ["running"], **outcome) or ended)
    return ended


def _is_failure(text: str) -> bool:
    try:
        result = json.loads(text)
    except ValueError:
        return False
    if not isinstance(result, dict):
        return False
    return bool(result.get("error") or result.get("exit_code")) or result.get("success") is False
