"""Keeps a scheduled job's held calls. Each run is a new session, so they belong to the job and go in its message."""

import time

from ...policy.secrets.redaction import MASK
from ..installed.chat_text import code_block
from . import trusted_commands
from .entries import excerpt, printable
from .notices import system_note
from .queue import WriteQueue
from .records import Action, GatedCall, Job

MAX_KEPT = 20
MAX_ANNOUNCED = 3
MAX_SHOWN_CHARS = 500
QUIET_S = 6 * 3_600


def rejection_of(queue: WriteQueue, call: GatedCall, within_s: float) -> Action | None:
    """A person's recent no to this very call, so that the next runs do not ask again."""
    rejected = queue.actions_for(call, "rejected") if call.job else []
    return next((action for action in rejected if (action.decided or 0) > time.time() - within_s), None)


def make_room(queue: WriteQueue, call: GatedCall) -> None:
    """Withdraws a job's oldest calls. One that words its call anew in each run would otherwise fill the queue."""
    earlier = [a for a in queue.actions_of(call.conversation, "waiting") if a.call.origin_turn != call.origin_turn]
    for action in earlier[:-MAX_KEPT]:
        queue.actions.change(action.id, ["waiting"], state="withdrawn", result="later runs of its job replaced it")


def approved_calls(queue: WriteQueue, job: Job) -> str | None:
    """Tells the model what is approved, since it remembers no earlier run and would word its calls anew."""
    grants = [action for action in queue.actions_of(job.owner, "granted") if action.expires > time.time()]
    items = [{"approved": "once", "tool": action.call.tool, "arguments": action.call.arguments} for action in grants]
    items += [
        {"approved": "always", "tool": "terminal", "arguments": {"command": each.command, "workdir": each.folder}}
        for each in trusted_commands.in_force(queue)
        if each.is_for(job) and MASK not in each.command
    ]
    heading = (
        "The user has approved these calls of this job, one JSON object a line. Make each that is approved "
        "once, and the others when the job needs them, with exactly these arguments. Any other wording is held."
    )
    return system_note(heading, items) if items else None


def announce(queue: WriteQueue, job: Job, turn: str, is_silent: bool) -> str | None:
    """What to add to a run's message. A run that would say nothing speaks only of a new call, and not often."""
    waiting, now = queue.actions_of(job.owner, "waiting"), time.time()
    held = [action for action in waiting if action.call.origin_turn == turn]
    is_quiet = all(action.announced for action in held) or any(now - a.announced < QUIET_S for a in waiting)
    if not held or (is_silent and is_quiet):
        return None
    for action in held:
        queue.actions.change(action.id, ["waiting"], announced=now)
    lines = ["This job is waiting for your approval to:"]
    for action in held[:MAX_ANNOUNCED]:
        preview, id = action.preview, action.id[:8]
        shown = [excerpt(preview.summary, MAX_SHOWN_CHARS), *([f"! {preview.warning}"] if preview.warning else [])]
        lines.append(code_block(printable("\n".join(shown)), job.target))
        if action.call.tool != "terminal" or shown[0] != preview.summary:  # Nobody should approve it unseen.
            lines.append("`/planner queue` shows it in full.")
        when = "runs it now" if preview.targets else "lets the next run do it"
        lines.append(f"`/planner approve {id}` {when}.")
        if not trusted_commands.obstacle(queue, action):
            lines.append(f"`/planner approve {id} --always` also lets this job run it for 7 days.")
            lines.append("Changes to files that the command loads but does not name would go unnoticed.")
        lines.append(f"`/planner reject {id}` refuses it.")
    if more := len(held[MAX_ANNOUNCED:]):
        lines.append(f"`/planner queue` shows {more} more.")
    return "\n".join(lines)
