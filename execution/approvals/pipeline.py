"""A gated write, top to bottom: from the model's call to its approval, its run and its receipt.

    the call ─► draft ─► it only reads, is trusted, or an approval covers it ──────────► run ─► receipt closed
                  └────► hold, receipt opened ─► a person decides ─► it is granted ───────┤
                                                        └──────────► it is carried out ───┘

Hermes's hook calls `GatedWrite.screen` and its middleware `GatedWrite.run` (`hermes/gate/`); both hold the call
if anything here raises. A prompt, a late button, a chat and the command line all answer through `decide`.

An `Action` is a call and its state. `queue.enter` stores it and opens its receipt. Held, it is `waiting`; approved, it
is `granted` for its own turn to make, or carried out here; then it is `running` until `_record` closes its receipt. A
`RunningCall` saves its files for `undo`, and confines a command. `claim`, `asking`, `working` and `deciding` are locks.
An action's `owner` is its conversation, order or job, and it is `reported` once the model knows how it stands.
"""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...planner.calls import Arguments, Call
from ...planner.errors import PlannerError, Refusal
from ...planner.graph import Task
from ...policy.authority.commands import only_reads
from ...policy.authority.trust import MAX_TRUST_S, WriteRung, covers
from ...policy.authority.writes import foresaw, planned_writes
from ..authority.state import is_paused
from ..receipts.entry import ReceiptEntry
from ..receipts.receipt import RecordedTask
from ..write import entries, job_calls, notices, trusted_commands, workspace
from ..write.confinement import command as confinement
from ..write.entries import excerpt
from ..write.preview import AgentEnvironment, after_refusal, edit_preview, preview
from ..write.queue import UNEXPIRED, WriteQueue
from ..write.records import WENT_AHEAD, Action, GatedCall, OnlyOnce, Preview, TrustedCommand, WorkspaceApproval
from ..write.rehearsal import rehearse
from ..write.running import RunningCall, ToolResult
from ..write.targets import first_change, is_plain, look_at
from ..write.undo.versions import CannotSave
from .checks import check, spelled_out, too_late, why_stale

MAX_WAITING = 200
MAX_ARGUMENT_CHARS = 4 << 20
MAX_ECHOES = 1
"""Past this, only edits run unasked. A script that writes where its trigger watches would start orders for ever."""
_POLL_S = 0.1
_DIED = "the tool's process ended without a result; check the target, since it is never retried"


ChoiceKind = Literal["once", "workspace", "always", "deny"]


class Choice(NamedTuple):
    """A person's answer to held calls."""

    kind: ChoiceKind
    person: str
    text: str = ""
    """The reason for a denial, or the answer to a question."""
    lifetime_s: float | None = None
    """How long an Always lasts."""


class Decided(NamedTuple):
    held: Action
    """As it was. Its arguments and preview are erased once it is over."""
    action: Action
    """As it now stands: if `stale` or `refused`, it did not do its work."""


Runner = Callable[[Path, Action], AbstractContextManager[Callable[[Arguments], object]]]
"""Loads Hermes's tools outside any turn, and gives what runs the action. That gives None if its process dies."""


@dataclass
class GatedWrite:
    """One call that is not a read, in the turn that made it."""

    queue: WriteQueue
    call: GatedCall
    around: AgentEnvironment
    tasks: Sequence[Task | RecordedTask] | None = None
    """Those of the turn's plan, if it has one."""
    prompt: Callable[[Action], Choice | None] | None = None
    """Asks the person in the conversation. It gives a choice only if an allowed person made one."""
    on_hold: Callable[[], None] = lambda: None
    routine_run: str | None = None
    """The receipt of the routine's run, if a person accepted the call as one of its steps."""
    _note: str | None = None
    """For the model, beside the call's result."""

    def screen(self) -> str | None:
        """Holds the call early and says so, unless `run` would let it through or ask about it."""
        action = self._draft()
        may_run = action.state == "waiting" and (self.prompt or workspace.covering(self.queue, action))
        if may_run or action.trusted_by or self._grant(action) or self._only_reads(action):
            return None
        return self._told(self._hold(action))

    def run(self, use_tool: Callable[[RunningCall], ToolResult]) -> ToolResult:
        """Gives the tool's result, or an error that says why the call did not run."""
        with ExitStack() as stack:
            if isinstance(run := self._admit(stack), str):
                return ToolResult.error(" ".join(filter(None, [run, self._note])))
            result = use_tool(run)
            refusal = _record(self.queue, run, result)
        if not refusal:
            result.note(self._note)
            return result
        # It ran confined and needed more. Hermes runs a call once, so an approval now lets the model repeat it.
        action = self._draft()
        action = action.replace(preview=after_refusal(action.preview, refusal))
        with self.queue.asking(action.owner):
            action = self._ask(self._hold(action))
        return ToolResult.error(f"{self._told(action)}\n{notices.cut_short(refusal, result.fields.get('output'))}")

    def _admit(self, stack: ExitStack) -> RunningCall | str:
        """The call, with its receipt open and free to run while `stack` is; or else what the model is told."""
        queue, action = self.queue, self._draft()
        if (grant := self._grant(action)) and (run := self._use(grant, stack)):
            return run
        if action.trusted_by:
            return self._start(action, stack)
        if self._only_reads(action):  # It has a receipt, and no place in the queue.
            run = RunningCall(queue, action, stack, workspace.approval_for(queue, action), only_reads=True)
            queue.receipts.append(entries.read_only_opening(action))
            return run
        # One at a time, so that the rest of a parallel batch meets the answer to its first call.
        with queue.asking(action.owner):
            if action.state == "waiting" and (run := self._start_covered(action, stack)):
                return run
            action = self._ask(self._hold(action))
        if action.state == "granted" and (change := first_change(action.preview.targets)):
            action = queue.actions.change(action.id, ["granted"], state="stale", result=change) or action
        elif action.state == "granted" and (run := self._use(action, stack)):
            return run
        return self._told(action)

    def _draft(self) -> Action:
        """The call with its preview, in the state that its rung gives it. Nothing is stored yet."""
        queue, call, around = self.queue, self.call, self.around
        # 1e999 reads as infinity. Stored, that is no JSON, and SQLite would fail on every later query.
        if len(json.dumps(call.arguments, allow_nan=False)) > MAX_ARGUMENT_CHARS:
            raise PlannerError("the call's arguments are larger than 4 MiB")
        order, rung = queue.orders.find(call.order) if call.order else None, queue.rungs.of(call.tool)
        action = Action.new(call, shown := preview(call, around), queue.settings.expiry_s)
        files = [target.real for target in shown.targets] if action.is_edit else []
        if (tasks := order.tasks if order else self.tasks) is not None:
            plan = [Call(task.capability, task.arguments) for task in tasks]
            foreseen = foresaw(plan, Call(call.tool, call.arguments), files, lambda path: realpath(around.locate(path)))
            writes = [excerpt(write, 200) for write in planned_writes(plan)] if foreseen else []
            action = action.replace(foreseen=foreseen, plan=tuple(writes))
        if around.backend == "local" and not call.job:
            folder = workspace.folder_for(queue.home, order.cwd if order else around.directory, action)
            action = action.replace(workspace=folder)
        if shown.refusal:
            return action.replace(state="refused", result=excerpt(shown.refusal), reported=True)
        if order and order.dry_run:
            return action.replace(state="proposed", result="this is a dry run")
        if rung.rung == "propose":
            return action.replace(state="proposed", result=f"{call.tool} is at rung propose")
        if not action.is_edit and order and order.event and order.event.echoes > MAX_ECHOES:
            return action.replace(preview=shown.warning_of("this order may have been started by its own files, again"))
        if self.routine_run:
            return action.replace(state="running", trusted_by=self.routine_run, reported=True)
        if queue.readable_settings and (trust := trusted_commands.covering(queue, action)):
            return action.replace(state="running", trusted_by=trust.id, scripts=trust.scripts, reported=True)
        if queue.readable_settings and self._is_in_a_trusted_path(rung, shown, files):
            return action.replace(state="running", trusted_by=rung.receipt, reported=True)
        return action

    def _is_in_a_trusted_path(self, rung: WriteRung, shown: Preview, files: list[str]) -> bool:
        is_covered = bool(rung.receipt) and covers(rung, files, self.around.protected) and all(map(is_plain, files))
        return is_covered and shown.risk == "change" and not (shown.warning or is_paused(self.queue.folder))

    def _only_reads(self, action: Action) -> bool:
        """Whether it is worth trying confined. One that the kernel has refused is not tried again while it waits."""
        queue = self.queue
        if not action.command or action.preview.risk != "code" or queue.rungs.of("terminal").rung == "propose":
            return False
        if not only_reads(action.command, partial(workspace.expand, action.preview.targets[0].real)):
            return False
        return not (confinement.obstacle() or is_paused(queue.folder) or queue.actions_for(self.call, "waiting"))

    def _grant(self, action: Action) -> Action | None:
        """A person's unused approval of this very call."""
        grants = self.queue.actions_for(self.call, "granted") if action.state in ("waiting", "running") else []
        return next((grant for grant in grants if not first_change(grant.preview.targets)), None)

    def _start(self, action: Action, stack: ExitStack, approval: WorkspaceApproval | None = None) -> RunningCall:
        """Starts a call that needs no decision of its own."""
        run = RunningCall(self.queue, action, stack, approval)
        stack.enter_context(self.queue.claim(action.id))
        self.queue.enter(action)
        return run

    def _start_covered(self, action: Action, stack: ExitStack) -> RunningCall | None:
        """Starts the call if an approved workspace covers it."""
        queue = self.queue
        if not workspace.approval_for(queue, action) or queue.actions_for(self.call, "waiting"):
            return None
        with ExitStack() as attempt:
            attempt.enter_context(queue.working(action.owner))
            action = self._draft()  # The command that it waited for may have changed its files, or ended the approval.
            if not (approval := workspace.covering(queue, action)):
                return None
            action = action.replace(approval=approval.id, is_covered=True, decided_by=approval.decided_by)
            try:
                run = self._start(action.replace(state="running", reported=True), attempt, approval)
            except CannotSave as error:
                queue.end_approval(approval, f"its files can no longer be saved: {error}")
                self._note = f"The workspace's approval has ended, since its files can no longer be saved: {error}."
                return None
            stack.push(attempt.pop_all())
            return run

    def _hold(self, action: Action) -> Action:
        """Puts the call in the queue, with its receipt open. The same call again is the same action."""
        queue, call = self.queue, self.call
        if rejected := job_calls.rejection_of(queue, call, action.lifetime_s):
            return rejected
        if action.state == "waiting" and action.command:
            shown = action.preview.warning_of(trusted_commands.why_asked_again(queue, action))
            action = action.replace(preview=shown, scripts=trusted_commands.scripts_of(action))
        held = f"owner = ? AND state IN ('waiting', 'proposed') AND {UNEXPIRED}"
        with queue.db.transaction():
            if call.job:
                job_calls.make_room(queue, call)
            earlier = queue.actions_for(call, action.state)
            if same := next((same for same in earlier if same.preview.targets == action.preview.targets), None):
                # It now belongs to this turn.
                action = queue.actions.change(same.id, ["waiting"], call=call, scripts=action.scripts) or same
            elif queue.actions.count(held, action.owner, time.time()) >= MAX_WAITING:
                raise PlannerError(f"this conversation already has {MAX_WAITING} held calls")
            else:
                queue.enter(action)
        if action.state == "waiting":
            self.on_hold()
        return action

    def _ask(self, action: Action) -> Action:
        """Puts a held call to the person, if one is there, and gives it as it then stands."""
        if action.state != "waiting" or not self.prompt:
            return action
        if (choice := self.prompt(action)) and self.queue.actions.find(action.id).state == "waiting":
            self._note = decide_at_a_prompt(self.queue, action, choice) or self._note
        while self.queue.is_being_decided(action.owner):
            time.sleep(_POLL_S)
        return self.queue.actions.find(action.id)

    def _use(self, grant: Action, stack: ExitStack) -> RunningCall | None:
        """Starts a granted call, unless another process has just taken the grant."""
        queue = self.queue
        if not stack.enter_context(queue.claim(grant.id)):
            return None
        queue.confirm_receipt(grant)
        if approval := workspace.approval_for(queue, grant):
            stack.enter_context(queue.working(grant.owner))
        within = approval and approval.id
        taken = queue.actions.change(grant.id, ["granted"], state="running", reported=True, approval=within)
        return RunningCall(queue, taken, stack, approval) if taken else None

    def _told(self, action: Action) -> str:
        if action.state not in ("waiting", "proposed"):
            self.queue.mark_reported([action])
        if action.state != "waiting":
            self.queue.close_actions()
        return notices.in_place_of_a_result(action)


def decide_at_a_prompt(queue: WriteQueue, action: Action, choice: Choice, runner: Runner | None = None) -> str | None:
    """Takes a choice at a prompt, where Session and Always fall back to Once. Gives what the model should know."""
    try:
        approvals = [each for each in decide(queue, [action], choice, runner) if isinstance(each, WorkspaceApproval)]
    except OnlyOnce as refusal:
        only_once = f"Only this call was approved, because {refusal}. Tell the user."
        return decide_at_a_prompt(queue, action, choice._replace(kind="once"), runner) or only_once
    except Refusal as refusal:  # As when it was decided in the queue at the same moment.
        return f"The user's choice at the prompt was not taken: {refusal}."
    return notices.workspace_approved(approvals[0].folder) if approvals else None


def decide(
    queue: WriteQueue,
    actions: Sequence[Action],
    choice: Choice,
    runner: Runner | None = None,
    unnamed: Collection[str] = (),
) -> Iterator[Decided | WorkspaceApproval | TrustedCommand]:
    """Takes a person's choice, and yields each thing as it is done. Without a `runner`, their turn makes the calls.

    With a workspace, the calls whose ids are in `unnamed` run only if it covers them, as do the others that wait.
    """
    with ExitStack() as stack:
        for conversation in {action.owner for action in actions}:
            stack.enter_context(queue.deciding(conversation))
        actions = [queue.actions.find(action.id) for action in actions]
        if choice.kind == "deny":
            yield from (Decided(action, _reject(queue, action, choice)) for action in actions)
        else:
            chosen = [action for action in actions if choice.kind != "workspace" or action.id not in unnamed]
            check(queue, chosen, choice.text)
            approval = None
            if choice.kind == "always":
                yield from trusted_commands.trust(queue, chosen, choice.person, choice.lifetime_s)
            elif choice.kind == "workspace":
                yield (approval := workspace.approve(queue, (chosen or actions)[0], choice.person))
            yield from _approve_in_turn(queue, chosen, choice, approval, runner)
    if not queue.problems:
        queue.close_actions()


def _reject(queue: WriteQueue, action: Action, choice: Choice) -> Action:
    """Rejects a call, or takes back its unused grant. A rejection also ends the trust in its tool."""
    with _claimed(queue, action):
        decided = {"decided": time.time(), "decided_by": choice.person, "result": excerpt(choice.text)}
        rejected = queue.actions.change(action.id, ["waiting", "granted"], state="rejected", reported=False, **decided)
    if rejected is None:
        raise too_late(queue, action)
    if queue.rungs.of(action.call.tool).rung == "trust":
        from ..promotion.ladder import demote  # It loads every reader, which the gate is otherwise spared.

        demote(queue.home, action.call.tool, choice.person, f"action {action.id} was rejected", only_from="trust")
    return rejected


def _approve_in_turn(
    queue: WriteQueue, chosen: list[Action], choice: Choice, approval: WorkspaceApproval | None, runner: Runner | None
) -> Iterator[Decided]:
    """Approves the oldest first, and stops at one that did not run, since the later ones may depend on it."""
    went_ahead, chosen_ids = False, {action.id for action in chosen}
    try:
        for held in queue.actions_of(approval.conversation, "waiting") if approval and runner else chosen:
            if (is_covered := held.id not in chosen_ids) and not workspace.covering(queue, held):
                continue
            with _claimed(queue, held):
                if choice.text:
                    answer = spelled_out(choice.text, held.call.arguments["choices"])
                    action = _approve(queue, held, choice.person, state="answered", result=excerpt(answer))
                elif runner and held.preview.pinned is not None:  # An edit or a command, which needs no turn.
                    action = _carry_out(queue, held.replace(is_covered=is_covered), choice.person, approval, runner)
                else:
                    lifetime_s = MAX_TRUST_S if held.call.job else held.lifetime_s  # A job's next run may be far off.
                    action = _approve(queue, held, choice.person, state="granted", expires=time.time() + lifetime_s)
            went_ahead |= action.state in WENT_AHEAD
            yield Decided(held, action)
            if action.state not in WENT_AHEAD:
                break
    finally:
        if approval and chosen and not went_ahead:
            queue.end_approval(approval, "the action that it was given on did not run")


@contextmanager
def _claimed(queue: WriteQueue, action: Action) -> Iterator[None]:
    """Keeps other processes from deciding on an action meanwhile."""
    if queue.actions.find(action.id).state not in ("waiting", "granted"):
        raise too_late(queue, action)
    with queue.claim(action.id) as is_ours:
        if not is_ours:
            raise Refusal(f"action {action.id} is being decided by another process")
        yield


def _approve(queue: WriteQueue, action: Action, person: str, **fields: Any) -> Action:
    """Stores the approval of a waiting action. No receipt, no action."""
    queue.confirm_receipt(action)
    fields |= {"decided": time.time(), "decided_by": person}
    if time.time() < action.expires and (approved := queue.actions.change(action.id, ["waiting"], **fields)):
        return approved
    raise too_late(queue, action)


def _carry_out(
    queue: WriteQueue, action: Action, person: str, approval: WorkspaceApproval | None, runner: Runner
) -> Action:
    """Runs an approved edit or command in place of a turn that no longer waits for it."""
    approval, shown = approval or workspace.approval_for(queue, action), action.preview
    # Loading the tools takes seconds, so the target is looked at after it, just before the call.
    with runner(queue.home, action) as use_tool, ExitStack() as stack:
        if approval:
            stack.enter_context(queue.working(action.owner))
        fresh = shown
        if action.is_edit:
            stack.enter_context(queue.editing())
            fresh = edit_preview(action.call, rehearse(str, action.call.tool, shown.pinned or {}), ())
        if cause := why_stale(queue, action, fresh) or fresh.refusal:
            state = "refused" if cause == fresh.refusal else "stale"
            if stopped := queue.actions.change(action.id, ["waiting"], state=state, result=excerpt(cause)):
                return stopped
            raise too_late(queue, action)
        run = RunningCall(queue, action, stack, approval)
        running = {"state": "running", "approval": approval and approval.id, "is_covered": action.is_covered}
        seen = shown.replace(targets=fresh.targets)
        run.action = _approve(queue, action.replace(is_covered=False), person, preview=seen, **running)
        if (answer := use_tool(run.arguments)) is None:
            return queue.actions.change(action.id, state="unknown", result=_DIED) or run.action
        if refusal := _record(queue, run, ToolResult(answer)):
            known = action.model_dump(include={"foreseen", "plan", "workspace", "scripts"})
            queue.enter(Action.new(action.call, after_refusal(shown, refusal), action.lifetime_s, **known))
        return run.action


def _record(queue: WriteQueue, run: RunningCall, result: ToolResult) -> str | None:
    """Stores a run's outcome and closes its receipt. Gives what a confined command was kept from, if anything.

    The call has run whether or not that can be stored, so only a confined command's own check may raise.
    """
    action, refusal = run.action, run.check(result)
    state = "refused" if refusal else "failed" if result.is_failure else "done"
    with queue.deferring(f"the queue could not store this outcome, and will call action {action.id} unknown"):
        if run.only_reads:
            queue.receipts.append(ReceiptEntry.closing(action.id, outcome=state, result=refusal or ""))
            return refusal
        left = tuple(look_at(target.path) for target in action.preview.targets if action.is_edit)
        ending: dict[str, Any] = {"state": state, "result": excerpt(refusal or result.text), "left": left}
        ending["reported"] = action.reported or bool(refusal)
        run.action = action.replace(**ending)
        run.action = queue.actions.change(action.id, ["running"], **ending) or run.action
        queue.close_actions()
    return refusal
