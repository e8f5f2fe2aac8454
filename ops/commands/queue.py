"""`queue`: list, approve and reject held writes."""

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from ...execution.approvals.decisions import check, reject
from ...execution.storage.home import hermes_home
from ...execution.write import locks, trusted_commands, workspace
from ...execution.write.confinement.command import obstacle
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action, Order, TrustedCommand, WorkspaceApproval
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.trust import DEFAULT_TRUST_S
from ..orders import decisions, orders, showing
from ..orders.decisions import Decided
from ..terminal.output import add_command, add_json_option, many_lines, one_line, print_json
from ..terminal.person import operator, own_name
from ..terminal.quantities import parse_duration

_OUTCOMES = {
    "done": "Carried out",
    "failed": "Approved, but the tool reported a failure for",
    "granted": "Granted, for one use in its conversation:",
    "answered": "Answered",
    "rejected": "Rejected",
    "unknown": "The outcome is unknown for",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)
    parser.set_defaults(decision=None, workspace=False, always=False, lifetime=None)
    commands = parser.add_subparsers(metavar="DECISION")
    approve = add_command(commands, "approve", "carry out held actions, once, and let their work go on")
    approve.add_argument(
        "--workspace", action="store_true", help="also let the rest of the task edit and run commands in its folder"
    )
    approve.add_argument("--always", action="store_true", help="also let this exact command run unasked from now on")
    approve.add_argument("--for", dest="lifetime", metavar="TIME", help="how long --always lasts (7d; at most 30d)")
    approve.add_argument("--answer", metavar="TEXT", help="your answer, where the action is a question")
    refuse = add_command(commands, "reject", "refuse held actions, or take back an unused grant or an --always")
    refuse.add_argument("--reason", metavar="TEXT", help="why; the model hears it, and can offer a changed plan")
    for name, command in (("approve", approve), ("reject", refuse)):
        command.add_argument("ids", nargs="+", metavar="ID", help="an action's id or its start; or an order's, for all")
        command.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
        command.set_defaults(decision=name)


def run(options: argparse.Namespace) -> int:
    queue = WriteQueue(hermes_home())
    try:
        orders.tidy(queue)
        return _decide(queue, options) if options.decision else _list(queue, options)
    finally:
        orders.tell_problems(queue)


def _list(queue: WriteQueue, options: argparse.Namespace) -> int:
    waiting = queue.waiting()
    if options.json:
        print_json([showing.action_json(action) for action in waiting])
        return 0
    print(showing.queue_text(waiting), *showing.trusted_text(trusted_commands.in_force(queue)), sep="\n\n")
    for order in filter(queue.can_resume, queue.orders.where("state = 'waiting'")):
        print(f"Order {order.id} is decided but has not gone on; run `run --resume {order.id}`.")
    return 0


def _decide(queue: WriteQueue, options: argparse.Namespace) -> int:
    actions, singly, trusted = decisions.named(queue, options.ids, options.decision == "reject")
    _end_trust(queue, trusted, options.json, is_all=not actions)
    if not actions:
        return 0
    decided: list[Decided] = []
    with ExitStack() as stack:
        for conversation in {action.owner for action in actions}:
            stack.enter_context(locks.deciding(queue.folder, conversation))
        approval, deciding = _deciding(queue, [queue.actions.find(action.id) for action in actions], singly, options)
        for each in deciding:
            decided.append(each)
            if not options.json:
                _print(each)
    if not queue.problems:
        queue.close_actions()
    resumed, is_stuck = _go_on(queue, actions)
    _report(queue, decided or [Decided(actions[0], actions[0])], approval, resumed, options.json)
    for _, action in decided:
        if action.state in ("stale", "refused") and not action.is_covered:
            remedy = "; ask for the work again" if action.state == "stale" else ""
            raise Refusal(f"action {action.id} did not run: {action.result}{remedy}")
    # A task goes on after a command of its own fails, as a test does before the fix.
    has_failed = any(each.state == "unknown" or (each.state == "failed" and not each.is_covered) for _, each in decided)
    return int(has_failed or is_stuck or any(map(orders.has_failed, resumed)))


def _end_trust(queue: WriteQueue, trusted: Sequence[TrustedCommand], as_json: bool, is_all: bool) -> None:
    for each in trusted:
        queue.end_approval(each, f"{operator()} took that back")
        if not as_json:
            print(one_line(f"This command needs your approval again: {each.command}"))
    if as_json and is_all:
        print_json({"schema": showing.SCHEMA, "ended": [each.id for each in trusted]})


def _deciding(
    queue: WriteQueue, actions: Sequence[Action], singly: set[str], options: argparse.Namespace
) -> tuple[WorkspaceApproval | None, Iterator[Decided]]:
    person = operator()
    if options.decision == "reject":
        return None, (Decided(action, reject(queue, action, person, options.reason)) for action in actions)
    if (options.always and options.workspace) or (options.lifetime is not None and not options.always):
        raise PlannerError("--for goes with --always, and --always does not go with --workspace")
    if not options.workspace:
        check(queue, actions, options.answer)
        if options.always:
            lifetime_s = DEFAULT_TRUST_S if options.lifetime is None else parse_duration(options.lifetime)
            trusted = trusted_commands.trust(queue, actions, person, lifetime_s)
            if not options.json:
                print(*showing.trusted_text(trusted), flush=True)
        return None, decisions.approve(queue, actions, person, options.answer)
    if len({(action.owner, action.workspace) for action in actions}) > 1 or options.answer:
        raise PlannerError("--workspace approves one task: name actions of one order or conversation, and no --answer")
    # Named by its order, an action that reaches further than the folder stays held.
    chosen = [action for action in actions if action.id in singly]
    check(queue, chosen)
    approval = workspace.approve(queue, (chosen or actions)[0], person)
    if not options.json:
        commands = f"commands stay held, since {cause}" if (cause := obstacle()) else "run commands, with no network"
        print(one_line(f"The task may edit files in {approval.folder} and {commands}."), flush=True)
    return approval, decisions.approve_task(queue, approval, chosen)


def _go_on(queue: WriteQueue, actions: Sequence[Action]) -> tuple[list[Order], bool]:
    """The orders that went on, and whether any could not."""
    resumed: list[Order] = []
    left = dict.fromkeys(action.call.order for action in actions if action.call.order)
    for id in list(left):
        with queue.deferring(f"order {id} could not go on; see `queue`"):
            resumed += filter(None, [orders.go_on(queue, id)])
            del left[id]
    return resumed, bool(left)


def _report(
    queue: WriteQueue,
    decided: Sequence[Decided],
    approval: WorkspaceApproval | None,
    resumed: list[Order],
    as_json: bool,
) -> None:
    if as_json:
        first, *others = (
            showing.action_json(action.model_copy(update={"call": held.call, "preview": held.preview}))
            for held, action in decided
        )
        order = showing.order_json(resumed[0], queue.actions_of(resumed[0].id)) if resumed else None
        task = approval and {"id": approval.id, "folder": approval.folder}
        print_json({**first, "others": others, "task": task, "resumed": order})
        return
    for each in resumed:
        print(showing.order_text(each, queue.actions_of(each.id)))
    if approval:
        if not resumed and (held := queue.actions_of(approval.conversation, "waiting")):
            print(f"Still held:\n\n{showing.queue_text(held)}")
        print(f"To take the task back, run `{own_name()} undo {approval.id}`.")


def _print(decided: Decided) -> None:
    held, action = decided
    if action.state == "granted" and held.call.job:
        print(one_line(f"Approved {action.id}: {held.preview.summary}, at the next run of job {held.call.job.name}"))
    elif action.state in _OUTCOMES:
        print(many_lines(f"{_OUTCOMES[action.state]} {action.id}: {held.preview.summary}{_said(action)}"), flush=True)
    elif action.is_covered:
        print(one_line(f"Held again: {held.preview.summary}, since {action.result}"), flush=True)


def _said(action: Action) -> str:
    """What a command printed, or why a call failed."""
    if action.state == "rejected":
        return f"\nReason: {action.result}" if action.result else ""
    said = "" if action.state == "done" else action.result
    with suppress(ValueError, AttributeError):
        result = json.loads(action.result)
        said = "\n".join(str(result[key]) for key in ("output", "error") if result.get(key))
        said += f"\nexit status {result['exit_code']}" if result.get("exit_code") else ""
    return f"\n{said.strip()}" if said else ""
