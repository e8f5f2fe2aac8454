"""Actions and orders, as text and as JSON."""

import textwrap
import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from ...execution.receipts.actor import SENDER
from ...execution.storage.home import hermes_home
from ...execution.write import trusted_commands, workspace
from ...execution.write.entries import moment
from ...execution.write.queue import WriteQueue
from ...execution.write.records import QUESTION, Action, Order, OrderState, TrustedCommand
from ..terminal.output import many_lines, one_line
from ..terminal.quantities import duration

SCHEMA = 1
HEADLINES: Mapping[OrderState, str] = {
    "running": "is running",
    "waiting": "is waiting",
    "completed": "is completed",
    "failed": "failed",
    "unknown": "ended in an unknown state",
    "refused": "did not start",
    "interrupted": "was stopped",
    "out_of_time": "ran out of time",
    "out_of_calls": "ran out of model calls",
    "rejected": "ended, rejected",
    "expired": "expired",
    "stale": "ended, out of date",
}
_COMMAND = "/planner" if SENDER else "hermes planner queue"
_APPROVALS = {
    "run": "approval runs it",
    "grant": "approval lets the conversation make this call once",
    "answer": "answer with `queue approve ID --answer TEXT`",
}


def action_json(action: Action) -> dict[str, Any]:
    call, preview = action.call, action.preview
    return {
        "schema": SCHEMA,
        "id": action.id,
        "state": action.state,
        "tool": call.tool,
        "arguments": call.arguments,
        "cwd": call.cwd,
        "summary": preview.summary,
        "preview": preview.text,
        "risk": preview.risk,
        "warning": preview.warning,
        "foreseen": action.foreseen,
        "approval": _approval(action),
        **action.model_dump(include={"workspace", "plan"}, exclude_defaults=True),
        "actor": call.actor,
        "session": call.session,
        "order": call.order,
        **({"job": call.job.id} if call.job else {}),
        "expires": moment(action.expires),
        "result": WriteQueue(hermes_home()).result_of(action),
    }


def action_text(action: Action) -> str:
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


def order_json(order: Order, actions: Sequence[Action]) -> dict[str, Any]:
    shown = {"id", "state", "request", "dry_run", "session", "answer", "reason", "model_calls"}
    fields = order.model_dump(include=shown | {"declined", "deliveries"} | ({"event"} if order.event else set()))
    return {"schema": SCHEMA, **fields, "actions": [action_json(action) for action in actions]}


def queue_text(actions: Sequence[Action], command: str = _COMMAND) -> str:
    """Each task's plan, its held actions, and how to approve them at once."""
    parts = []
    for _, group in groupby(sorted(actions, key=lambda action: action.owner), lambda action: action.owner):
        held = list(group)
        hints = [*_task_hint(held, command), *_always_hint(held, command)]
        parts.append((held[0].created, "\n\n".join([*_held_text(held), *hints])))
    return "\n\n".join(text for _, text in sorted(parts)) or "No action is waiting."


def trusted_text(trusted: Sequence[TrustedCommand], command: str = _COMMAND) -> list[str]:
    """One paragraph, or none."""
    lines = ["These commands run unasked:"]
    for each in trusted:
        lines.append(textwrap.indent(many_lines(each.command), "  | ", lambda line: True))
        lines.append(one_line(f"  in {each.folder}; expires in {duration(each.expires - time.time())}"))
        lines.append(one_line(f"  {trusted_commands.terms(each.job, each.scripts)}"))
        lines.append(f"  To take that back: `{command} reject {each.id[:8]}`")
    return ["\n".join(lines)] if trusted else []


def _always_hint(actions: Sequence[Action], command: str) -> list[str]:
    """Only for a job, which would otherwise ask at each run."""
    queue = WriteQueue(hermes_home())
    commands = [action for action in actions if action.call.job and not trusted_commands.obstacle(queue, action)]
    id = commands[0].id[:8] if len(commands) == 1 else "ID"
    return [f"To run it now, and unasked for 7 days: `{command} approve {id} --always`"] if commands else []


def _held_text(actions: Sequence[Action]) -> list[str]:
    plan = dict.fromkeys(step for action in actions for step in action.plan)
    return [*([one_line(f"Planned: {'; '.join(plan)}")] if plan else []), *map(action_text, actions)]


def _task_hint(actions: Sequence[Action], command: str) -> list[str]:
    inside = (
        a
        for a in actions
        if a.state == "waiting" and not (a.preview.needs_a_person or workspace.obstacle(hermes_home(), a))
    )
    first = next((action for action in inside if workspace.covers(action.workspace or "", action)), None)
    if not first:
        return []
    return [one_line(f"To approve the whole task in {first.workspace}: `{command} approve {first.id} --workspace`")]


def order_text(order: Order, actions: Sequence[Action]) -> str:
    open_ones = [action for action in actions if action.state in ("waiting", "proposed")]
    parts = [many_lines(order.answer)] if order.answer else []
    parts += [*_held_text(open_ones), *_task_hint(open_ones, _COMMAND)]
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
