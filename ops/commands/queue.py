"""`queue`: list, approve and reject held writes."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...execution.approvals.checks import named
from ...execution.approvals.pipeline import Choice, ChoiceKind, Decided, decide
from ...execution.hermes.gate.runner import ready_to_run
from ...execution.orders.orders import Orders
from ...execution.storage.home import hermes_home
from ...execution.write import trusted_commands
from ...execution.write.confinement.command import obstacle
from ...execution.write.records import Action, Order, TrustedCommand, WorkspaceApproval
from ...execution.write.running import ToolResult
from ...planner.errors import PlannerError, Refusal
from ..terminal import person
from ..terminal.output import add_command, many_lines, one_line, print_json
from ..terminal.person import operator
from ..terminal.quantities import parse_duration
from ..terminal.queue_text import SCHEMA, action_json, order_json, order_text, queue_text, trusted_text

_OUTCOMES = {
    "done": "Carried out",
    "failed": "Approved, but the tool reported a failure for",
    "granted": "Granted one use of",
    "answered": "Answered",
    "rejected": "Rejected",
    "unknown": "The outcome is unknown for",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(decision=None, workspace=False, always=False, lifetime=None)
    commands = parser.add_subparsers(metavar="DECISION")
    approve = add_command(commands, "approve", "carry out held actions, once, and let their work go on")
    approve.add_argument(
        "--workspace", action="store_true", help="also let the rest of this work edit and run commands in its folder"
    )
    approve.add_argument("--always", action="store_true", help="also let this exact command run unasked from now on")
    approve.add_argument("--for", dest="lifetime", metavar="TIME", help="how long --always lasts (7d; at most 30d)")
    approve.add_argument("--answer", metavar="TEXT", help="your answer, where the action is a question")
    refuse = add_command(commands, "reject", "refuse held actions, or take back an unused grant or an --always")
    refuse.add_argument("--reason", metavar="TEXT", help="why; the model hears it, and can offer a changed plan")
    for name, command in (("approve", approve), ("reject", refuse)):
        command.add_argument("ids", nargs="+", metavar="ID", help="an action's id or its start; or an order's, for all")
        command.set_defaults(decision=name)


@contextmanager
def tidied_orders() -> Iterator[Orders]:
    """Gives a command the tidied orders, and ends with a note of whatever could not be put on record."""
    orders = Orders(hermes_home(), person)
    try:
        orders.tidy()
        yield orders
    finally:
        for problem in orders.queue.problems:
            person.tell(f"Note: {problem}")


def run(options: argparse.Namespace) -> int:
    with tidied_orders() as orders:
        if options.decision:
            return _decide(orders, options)
        queue = orders.queue
        if options.json:
            print_json([action_json(queue, action) for action in queue.waiting()])
            return 0
        print(queue_text(queue, queue.waiting()), *trusted_text(trusted_commands.in_force(queue)), sep="\n\n")
        for order in filter(orders.can_resume, queue.orders.where("state = 'waiting'")):
            print(f"Order {order.id} is decided but has not gone on; run `run --resume {order.id}`.")
        return 0


def _decide(orders: Orders, options: argparse.Namespace) -> int:
    def say(text: str | None) -> None:
        if text and not options.json:
            print(text, flush=True)

    queue = orders.queue
    actions, unnamed, trusted = named(queue, options.ids, options.decision == "reject")
    for each in trusted:
        queue.end_approval(each, f"{operator()} took that back")
        say(one_line(f"This command needs your approval again: {each.command}"))
    if not actions:
        if options.json:
            print_json({"schema": SCHEMA, "ended": [each.id for each in trusted]})
        return 0
    done = []
    for event in decide(queue, actions, _choice(actions, options), ready_to_run, unnamed):
        done.append(event)
        say(_in_words(event))
    decided = [event for event in done if isinstance(event, Decided)]
    approval = next((event for event in done if isinstance(event, WorkspaceApproval)), None)
    resumed: list[Order] = []
    stuck = dict.fromkeys(action.call.order for action in actions if action.call.order)
    for id in list(stuck):
        with queue.deferring(f"order {id} could not go on; see `queue`"):
            resumed += filter(None, [orders.go_on(id)])
            del stuck[id]
    if options.json:
        whole = [now.replace(call=held.call, preview=held.preview) for held, now in decided]
        first, *others = (action_json(queue, action) for action in whole or actions[:1])
        folder = approval and {"id": approval.id, "folder": approval.folder}
        print_json(
            {**first, "others": others, "task": folder, "resumed": order_json(queue, resumed[0]) if resumed else None}
        )
    for order in resumed:
        say(order_text(queue, order))
    if approval:
        if not resumed and (still_held := queue.actions_of(approval.conversation, "waiting")):
            say(f"Still held:\n\n{queue_text(queue, still_held)}")
        say(f"To take this work back, run `{person.own_name()} undo {approval.id}`.")
    # An approved workspace goes on after a command of its own fails, as a test does before the fix.
    counted = [action for _, action in decided if not action.is_covered or action.state == "unknown"]
    for action in counted:
        if action.state in ("stale", "refused"):
            remedy = "; ask for the work again" if action.state == "stale" else ""
            raise Refusal(f"action {action.id} did not run: {action.result}{remedy}")
    has_failed = any(action.state in ("unknown", "failed") for action in counted)
    return int(has_failed or bool(stuck) or any(order.needs_attention for order in resumed))


def _choice(actions: Sequence[Action], options: argparse.Namespace) -> Choice:
    if options.decision == "reject":
        return Choice("deny", operator(), (options.reason or "").strip())
    if (options.always and options.workspace) or (options.lifetime is not None and not options.always):
        raise PlannerError("--for goes with --always, and --always does not go with --workspace")
    if options.workspace and (len({(action.owner, action.workspace) for action in actions}) > 1 or options.answer):
        raise PlannerError(
            "--workspace approves one folder: name actions of one order or conversation, and no --answer"
        )
    kind: ChoiceKind = "workspace" if options.workspace else "always" if options.always else "once"
    lifetime_s = None if options.lifetime is None else parse_duration(options.lifetime)
    return Choice(kind, operator(), (options.answer or "").strip(), lifetime_s)


def _in_words(event: Decided | WorkspaceApproval | TrustedCommand) -> str | None:
    if isinstance(event, TrustedCommand):
        return trusted_text([event])[0]
    if isinstance(event, WorkspaceApproval):
        commands = f"commands stay held, since {cause}" if (cause := obstacle()) else "run commands, with no network"
        return one_line(f"The rest of this work may edit files in {event.folder} and {commands}.")
    held, action = event
    if action.state == "granted" and held.call.job:
        return one_line(f"Approved {action.id}: {held.preview.summary}, at the next run of job {held.call.job.name}")
    if action.state in _OUTCOMES:
        return many_lines(f"{_OUTCOMES[action.state]} {action.id}: {held.preview.summary}{_said(action)}")
    return one_line(f"Held again: {held.preview.summary}, since {action.result}") if action.is_covered else None


def _said(action: Action) -> str:
    """What a command printed, or why a call failed or was rejected."""
    if action.state == "rejected":
        return f"\nReason: {action.result}" if action.result else ""
    fields = ToolResult(action.result).fields
    lines = [str(fields[key]) for key in ("output", "error") if fields.get(key)]
    lines += [f"exit status {fields['exit_code']}"] if fields.get("exit_code") else []
    said = "\n".join(lines) if fields or (action.is_edit and action.state == "done") else action.result
    return f"\n{said.strip()}" if said else ""
