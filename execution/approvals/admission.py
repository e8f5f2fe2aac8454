"""Decides on each call that is not a read: it runs confined, runs on an approval or on trust, or is held."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from os.path import realpath
from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.authority.commands import only_reads
from ...policy.authority.trust import covers
from ...policy.authority.writes import FILE_TOOLS, PlannedCall, WriteSettings, foresaw, planned_writes
from ..write import job_calls, locks, notices, trusted_commands, workspace
from ..write.confinement import command as confinement
from ..write.entries import excerpt
from ..write.preview import AgentEnvironment, after_refusal, preview
from ..write.queue import WriteQueue
from ..write.records import Action, GatedCall, Order
from ..write.running import ActionRun, ReadOnlyRun, output_of
from ..write.settings import is_paused, readable_settings
from ..write.targets import first_change, is_plain
from ..write.undo.versions import CannotSave
from . import prompting

MAX_WAITING = 200
MAX_ARGUMENT_CHARS = 4 << 20


class Admission:
    """One for each call. Whatever it raises, the gate answers by holding the call."""

    def __init__(
        self,
        home: Path,
        call: GatedCall,
        around: AgentEnvironment,
        tasks: Sequence[PlannedCall] | None,
        prompt: prompting.Prompt | None,
        on_hold: Callable[[], None],
    ) -> None:
        # 1e999 reads as infinity. Stored, that is no JSON, and SQLite would fail on every later query.
        if len(json.dumps(call.arguments, allow_nan=False)) > MAX_ARGUMENT_CHARS:
            raise PlannerError("the call's arguments are larger than 4 MiB")
        self._queue = WriteQueue(home)
        self.call, self._around, self._prompt, self._on_hold = call, around, prompt, on_hold
        self._order: Order | None = self._queue.orders.find(call.order) if call.order else None
        self._tasks = self._order.tasks if self._order else tasks
        self._rung = self._queue.rungs.of(call.tool)
        self.note: str | None = None
        """For the model, beside the call's result."""

    def screen(self) -> str | None:
        """Hold the call and say so, unless `admit` would let it run or ask about it."""
        if self._grant():
            return None
        action = self._draft()
        may_run = action.state == "waiting" and (self._prompt or workspace.covering(self._queue, action))
        return None if may_run or action.trusted_by or self._only_reads(action) else self._told(self._hold(action))

    def admit(self, stack: ExitStack) -> ActionRun | ReadOnlyRun | str:
        """The call, free to run for as long as `stack` is open; or, for one that is not, what the model is told."""
        if (grant := self._grant()) and (run := self._use(grant, stack)):
            return run
        action = self._draft()
        if action.trusted_by:
            return self._start(ActionRun(self._queue, action, stack), stack)
        if self._only_reads(action):
            return ReadOnlyRun(self._queue, self.call, stack, workspace.approval_for(self._queue, action))
        # One at a time, so that the rest of a parallel batch meets the answer to its first call.
        with locks.asking(self._queue.folder, action.owner):
            if action.state == "waiting" and (run := self._run_covered(action, stack)):
                return run
            action = self._decided(self._hold(action))
        if action.state != "granted":
            return self._told(action)
        if change := first_change(action.preview.targets):
            return self._told(
                self._queue.actions.change(action.id, ["granted"], state="stale", result=change) or action
            )
        return self._use(action, stack) or self._told(action)

    def hold_refused(self, refusal: str, result: object) -> str:
        """For a command that ran confined and needed more. Hermes runs a call once, so an approval is a grant."""
        action = self._draft()
        action = action.model_copy(update={"preview": after_refusal(action.preview, refusal)})
        with locks.asking(self._queue.folder, action.owner):
            told = self._told(self._decided(self._hold(action)))
        return f"{told}\n{notices.cut_short(refusal, output_of(result))}"

    def _only_reads(self, action: Action) -> bool:
        if not (action.command and action.preview.targets) or action.preview.risk != "code":
            return False
        is_allowed = self._rung.rung != "propose" and not (confinement.obstacle() or is_paused(self._queue.folder))
        expand = workspace.expander(action.preview.targets[0].real)
        return is_allowed and only_reads(action.command, expand) and not self._is_held()

    def _is_held(self) -> bool:
        """A command that the kernel refused once is not tried again while it waits."""
        return bool(self._queue.twins_of(self.call, "waiting"))

    def _run_covered(self, action: Action, stack: ExitStack) -> ActionRun | None:
        if not workspace.covering(self._queue, action) or self._is_held():
            return None
        with ExitStack() as attempt:
            attempt.enter_context(locks.working(self._queue.folder, action.owner))
            action = self._draft()  # The command that it waited for may have changed its files, or ended the approval.
            if not (approval := workspace.covering(self._queue, action)):
                return None
            covered = {"state": "running", "task": approval.id, "is_covered": True, "decided_by": approval.decided_by}
            action = action.model_copy(update={**covered, "reported": True})
            try:
                run = self._start(ActionRun(self._queue, action, attempt, approval), attempt)
            except CannotSave as error:
                self._queue.end_approval(approval, f"its files can no longer be saved: {error}")
                self.note = f"The task's approval has ended, since its files can no longer be saved: {error}."
                return None
            stack.push(attempt.pop_all())
            return run

    def _start(self, run: ActionRun, stack: ExitStack) -> ActionRun:
        stack.enter_context(locks.claim(self._queue.folder, run.action.id))
        self._queue.enter(run.action)
        return run

    def _use(self, grant: Action, stack: ExitStack) -> ActionRun | None:
        queue = self._queue
        if not stack.enter_context(locks.claim(queue.folder, grant.id)):
            return None
        queue.confirm_receipt(grant)
        approval = workspace.approval_for(queue, grant)
        if approval:
            stack.enter_context(locks.working(queue.folder, grant.owner))
        taken = queue.actions.change(
            grant.id, ["granted"], state="running", reported=True, task=approval and approval.id
        )
        return ActionRun(queue, taken, stack, approval) if taken else None

    def _decided(self, action: Action) -> Action:
        if action.state == "waiting" and self._prompt:
            action, note = prompting.ask(self._queue, action, self._prompt)
            self.note = note or self.note
        return action

    def _told(self, action: Action) -> str:
        if action.state in ("waiting", "proposed") or action.preview.refusal:
            return notices.held(action)
        self._queue.mark_reported([action])
        self._queue.close_actions()
        return notices.decided(action)

    def _why_only_proposed(self) -> str | None:
        if self._order and self._order.dry_run:
            return "this is a dry run"
        return f"{self.call.tool} is at rung propose" if self._rung.rung == "propose" else None

    def _grant(self) -> Action | None:
        if self._why_only_proposed():
            return None
        grants = self._queue.twins_of(self.call, "granted")
        return next((grant for grant in grants if not first_change(grant.preview.targets)), None)

    def _draft(self) -> Action:
        call, around, shown = self.call, self._around, preview(self.call, self._around)
        files = [target.real for target in shown.targets] if call.tool in FILE_TOOLS else []
        settings, tasks = readable_settings(self._queue.folder), self._tasks
        directory = self._order.cwd if self._order else around.directory
        foreseen = None if tasks is None else foresaw(tasks, call.tool, call.arguments, files, self._resolve)
        action = partial(
            Action.new,
            call,
            shown,
            (settings or WriteSettings()).expiry_s,
            foreseen=foreseen,
            plan=tuple(excerpt(step, 200) for step in planned_writes(tasks or ()) if foreseen),
            workspace=workspace.folder_for(self._queue.home, directory, call, shown)
            if around.backend == "local" and not call.job
            else None,
        )
        if shown.refusal:
            return action(state="refused", result=excerpt(shown.refusal), reported=True)
        if reason := self._why_only_proposed():
            return action(state="proposed", result=reason)
        if settings and shown.risk == "change" and not shown.warning and self._is_trusted(files):
            return action(state="running", trusted_by=self._rung.receipt, reported=True)
        draft = action()
        if settings and (trusted := trusted_commands.covering(self._queue, draft)):
            return action(state="running", trusted_by=trusted.id, reported=True)
        return draft

    def _resolve(self, path: str) -> str:
        return realpath(self._around.locate(path))

    def _is_trusted(self, files: list[str]) -> bool:
        is_covered = self._rung.receipt and covers(self._rung, files, self._around.protected)
        return bool(is_covered) and all(map(is_plain, files)) and not is_paused(self._queue.folder)

    def _hold(self, action: Action) -> Action:
        queue = self._queue
        if rejected := job_calls.rejection_of(queue, action.call, action.expires - action.created):
            return rejected
        if action.state == "waiting" and action.command:
            warnings = filter(None, [action.preview.warning, trusted_commands.why_asked_again(queue, action)])
            shown = action.preview.model_copy(update={"warning": "; ".join(warnings) or None})
            action = action.model_copy(update={"preview": shown, "scripts": trusted_commands.scripts_of(action)})
        with queue.db.transaction():
            if action.call.job:
                job_calls.make_room(queue, action.call)
            twins = queue.twins_of(action.call, action.state)
            if twin := next((twin for twin in twins if twin.preview.targets == action.preview.targets), None):
                # It now belongs to this turn.
                action = queue.actions.change(twin.id, ["waiting"], call=action.call, scripts=action.scripts) or twin
            elif queue.count_held(action.owner) >= MAX_WAITING:
                raise PlannerError(f"this conversation already has {MAX_WAITING} held calls")
            else:
                queue.enter(action)
        if action.state == "waiting":
            self._on_hold()
        elif not twin:
            queue.close_action(action)
        return action
