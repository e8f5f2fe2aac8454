"""Shows actions and orders, as text and as JSON."""

import textwrap
import time
from collections.abc import Sequence

from ...execution.receipts.actor import SENDER
from ...execution.write import trusted_commands, workspace
from ...execution.write.entries import moment
from ...execution.write.queue import WriteQueue
from ...execution.write.records import HEADLINES, QUESTION, Action, Order, TrustedCommand
from .output import many_lines, one_line
from .quantities import duration

SCHEMA = 1
_COMMAND = "/planner" if SENDER else "hermes planner queue"
_APPROVALS = {
    "run": "approval runs it",
    "grant": "approval lets the conversation make this call once",
    "answer": "answer with `queue approve ID --answer TEXT`",
}


def action_json(queue: WriteQueue, action: Action) -> dict[str, object]:
    call, preview = action.call, action.preview
    return {
        "schema": SCHEMA,
        **action.model_dump(include={"id", "state", "foreseen"}),
        **call.model_dump(include={"tool", "arguments", "cwd", "actor", "session", "order"}),
        **preview.model_dump(include={"summary", "risk", "warning"}),
        **action.model_dump(include={"workspace", "plan"}, exclude_defaults=True),
        **({"job": call.job.id} if call.job else {}),
        "preview": preview.text,
        "approval": _approval(action),
        "expires": moment(action.expires),
        "result": queue.result_of(action),
    }


def _action_text(action: Action) -> str:
    call, preview = action.call, action.preview
    facts = [f"{call.tool}, from the {call.actor}", f"risk: {preview.risk}"]
    facts += ["the plan foresaw it"] if action.foreseen else []
    lines = [f"{action.id}  {one_line(preview.summary, 100)}", f"  {one_line('; '.join(facts))}"]
    if action.state == "waiting":
        owner = f"order {call.order}" if call.order else f"session {call.conversation}"
        left, approval = duration(action.expires - time.time()), _APPROVALS[_approval(action)]
        if call.job:
            owner, approval = f"job {call.job.name}", approval.replace("the conversation", "its next run")
        lines.append(f"  {one_line(owner)}; expires in {left}; {approval}")
    if preview.warning:
        lines.append(f"  ! {one_line(preview.warning)}")
    # The margin keeps a preview from passing itself off as another action.
    return "\n".join([*lines, textwrap.indent(many_lines(preview.text), "  | ", lambda line: True)])


def order_json(queue: WriteQueue, order: Order) -> dict[str, object]:
    shown = {"id", "state", "request", "dry_run", "session", "answer", "reason", "model_calls"}
    fields = order.model_dump(include=shown | {"declined", "deliveries"} | ({"event"} if order.event else set()))
    return {"schema": SCHEMA, **fields, "actions": [action_json(queue, each) for each in queue.actions_of(order.id)]}


def queue_text(queue: WriteQueue, actions: Sequence[Action], command: str = _COMMAND) -> str:
    """Each conversation's plan and held actions, and how to approve them at once."""
    parts: list[str] = []
    for owner in dict.fromkeys(action.owner for action in actions):
        held = [action for action in actions if action.owner == owner]
        if plan := dict.fromkeys(write for action in held for write in action.plan):
            parts.append(one_line(f"Planned: {'; '.join(plan)}"))
        parts += map(_action_text, held)
        askable = [action for action in held if action.state == "waiting" and not action.preview.needs_a_person]
        inside = (each for each in askable if each.workspace and workspace.covers(each.workspace, each))
        if first := next((each for each in inside if not workspace.obstacle(queue, each)), None):
            how = f"{command} approve {first.id} --workspace"
            parts.append(one_line(f"To approve all of this work in {first.workspace}: `{how}`"))
        # A job would otherwise ask at each run.
        if commands := [each for each in held if each.call.job and not trusted_commands.obstacle(queue, each)]:
            id = commands[0].id[:8] if len(commands) == 1 else "ID"
            parts.append(f"To run it now, and unasked for 7 days: `{command} approve {id} --always`")
    return "\n\n".join(parts) or "No action is waiting."


def trusted_text(trusted: Sequence[TrustedCommand], command: str = _COMMAND) -> list[str]:
    """A paragraph on the commands that run unasked, if there are any."""
    lines = ["These commands run unasked:"]
    for each in trusted:
        lines.append(textwrap.indent(many_lines(each.command), "  | ", lambda line: True))
        lines.append(one_line(f"  in {each.folder}; expires in {duration(each.expires - time.time())}"))
        lines.append(one_line(f"  {trusted_commands.terms(each.job, each.scripts)}"))
        lines.append(f"  To take that back: `{command} reject {each.id[:8]}`")
    return ["\n".join(lines)] if trusted else []


def order_text(queue: WriteQueue, order: Order) -> str:
    open_ones = queue.actions_of(order.id, "waiting", "proposed")
    parts = [many_lines(order.answer)] if order.answer else []
    parts += [queue_text(queue, open_ones)] if open_ones else []
    last = f"Order {order.id} {HEADLINES[order.state]}{f': {one_line(order.reason)}' if order.reason else ''}."
    if order.dry_run:
        count = "1 call was" if len(open_ones) == 1 else f"{len(open_ones)} calls were"
        last += f" It was a dry run: nothing was changed or queued, and {count} previewed."
    elif open_ones:
        action = open_ones[0].id if len(open_ones) == 1 else "ACTION"
        last += f" Decide with `hermes planner queue approve {action}`, or `queue reject {action}`."
    if order.is_undelivered:
        sent = order.deliveries[-1]
        last += f"\nThe delivery to {one_line(sent.target)} failed: {one_line(sent.result)}"
    return "\n\n".join([*parts, last])


def _approval(action: Action) -> str:
    if action.call.tool == QUESTION:
        return "answer"
    # Only a call that approval runs has targets. Its pinned arguments would tell too, but are erased once it is over.
    return "run" if action.preview.targets else "grant"
