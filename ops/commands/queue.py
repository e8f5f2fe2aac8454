"""`queue`: list, approve and reject held writes."""

import argparse
import json
from contextlib import suppress

from ...execution.storage.home import hermes_home
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action
from ...planner.errors import Refusal
from ..orders import decisions, orders, showing
from ..terminal.output import add_command, add_json_option, many_lines, print_json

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
    parser.set_defaults(decision=None)
    commands = parser.add_subparsers(metavar="DECISION")
    approve = add_command(commands, "approve", "carry out a held action, once, and resume its order")
    approve.add_argument("--answer", metavar="TEXT", help="your answer, where the action is a question")
    reject = add_command(commands, "reject", "refuse a held action, or take back an unused grant")
    reject.add_argument("--reason", metavar="TEXT", help="why, for the record and the model")
    for name, command in (("approve", approve), ("reject", reject)):
        command.add_argument("id", metavar="ID", help="its id, or the start of it")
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
    print("\n\n".join(map(showing.action_text, waiting)) or "No action is waiting.")
    for order in filter(queue.can_resume, queue.orders.where("state = 'waiting'")):
        print(f"Order {order.id} is decided but has not gone on; run `run --resume {order.id}`.")
    return 0


def _decide(queue: WriteQueue, options: argparse.Namespace) -> int:
    held = queue.actions.find(options.id)
    if options.decision == "approve":
        action = decisions.approve(queue, held, options.answer)
    else:
        action = decisions.reject(queue, held, options.reason)
    did_not_run = action.state in ("stale", "refused")
    if not options.json and not did_not_run:
        print(many_lines(f"{_OUTCOMES[action.state]} {action.id}: {held.preview.summary}{_said(action)}"), flush=True)
    if not queue.problems:
        queue.close_actions()
    order, actions, is_stuck = None, [], bool(action.call.order)
    if action.call.order:
        with queue.deferring(f"order {action.call.order} could not go on; see `queue`"):
            order = orders.go_on(queue, action.call.order)
            actions, is_stuck = queue.actions_of(action.call.order), False
    if options.json:
        shown = action.model_copy(update={"call": held.call, "preview": held.preview})
        print_json({**showing.action_json(shown), "resumed": order and showing.order_json(order, actions)})
    elif order:
        print(showing.order_text(order, actions))
    if did_not_run:
        remedy = "; ask for the work again" if action.state == "stale" else ""
        raise Refusal(f"action {action.id} did not run: {action.result}{remedy}")
    return int(action.state in ("failed", "unknown") or is_stuck or bool(order and orders.has_failed(order)))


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
