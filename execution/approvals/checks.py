"""Finds the held actions that a person names, and says why one can no longer be approved."""

import json
from collections import Counter
from collections.abc import Sequence

from ...planner.errors import PlannerError, Refusal
from ..installed.cron import read_jobs
from ..write.queue import WriteQueue
from ..write.records import QUESTION, Action, FileState, Preview, TrustedCommand
from ..write.targets import first_change, look_at

_PAST_DECIDING = {
    "done": "was already approved and carried out",
    "failed": "was already approved and tried",
    "granted": "was already approved",
    "answered": "was already answered",
    "running": "is being carried out now",
    "unknown": "was started once and its outcome is unknown, so it is never retried; check its target",
    "rejected": "was already rejected",
    "expired": "has expired; ask for the work again",
    "stale": "is out of date, since its target changed; ask for the work again",
    "withdrawn": "was withdrawn, since its order ended or later runs of its job replaced it",
    "refused": "was refused, and never runs",
    "proposed": "is only a preview, and never runs",
}


def named(
    queue: WriteQueue, ids: Sequence[str], is_rejection: bool
) -> tuple[list[Action], set[str], list[TrustedCommand]]:
    """The actions with these ids, oldest first; those that only their order's id names; and each Always."""
    found: dict[str, Action] = {}
    singly, trusted = set(), []
    for id in ids:
        is_action = queue.actions.starting_with(id)
        if is_rejection and not is_action and queue.commands.starting_with(id):
            trusted.append(queue.commands.find(id))
        elif not is_action and queue.orders.starting_with(id):
            order = queue.orders.find(id)
            if not (waiting := queue.actions_of(order.id, "waiting")):
                raise Refusal(f"order {order.id} has no action waiting")
            found |= {action.id: action for action in waiting}
        else:
            action = queue.actions.find(id)
            found[action.id] = action
            singly.add(action.id)
    return sorted(found.values(), key=lambda action: action.created), found.keys() - singly, trusted


def check(queue: WriteQueue, actions: Sequence[Action], answer: str) -> None:
    """Raises, before anything runs, unless each can be approved."""
    for action in actions:
        if action.state != "waiting":
            raise too_late(queue, action)
        if (action.call.tool == QUESTION) != bool(answer):
            needs = "is a question; give --answer TEXT" if action.call.tool == QUESTION else "takes no --answer"
            raise PlannerError(f"action {action.id} {needs}")
        if not answer and queue.rungs.of(action.call.tool).rung == "propose":
            raise Refusal(f"{action.call.tool} is at rung propose, so nothing of it runs; `promote` it first")
        job = action.call.job
        if job and action.preview.pinned is None and not any(each.id == job.id for each in read_jobs(queue.home)):
            raise Refusal(f"only a run of job {job.name} can make this call, and that job is gone; ask in a chat")


def too_late(queue: WriteQueue, action: Action) -> Refusal:
    state = queue.actions.find(action.id).state
    return Refusal(f"action {action.id} {_PAST_DECIDING.get(state, _PAST_DECIDING['expired'])}")


def why_stale(queue: WriteQueue, action: Action, fresh: Preview) -> str | None:
    """Why a call would no longer do what the person saw. An edit outlives other edits that passed the gate."""
    change = first_change(action.preview.targets)
    if not (change and action.is_edit and all(_only_we_edited(queue, then) for then in action.preview.targets)):
        return change
    if fresh.refusal or not _changed_lines(fresh) <= _changed_lines(action.preview):
        return "another approved edit changed its file, so it would no longer do what its preview showed"
    return None


def _only_we_edited(queue: WriteQueue, then: FileState) -> bool:
    """Whether approved or trusted edits account for all that became of a file."""
    done = "state = 'done' AND json_extract(body, '$.left[0]') IS NOT NULL AND instr(body, ?)"
    edits = [
        (before.content, after.content)
        for action in queue.actions.where(done, json.dumps(then.real))
        for before, after in zip(action.preview.targets, action.left, strict=True)
        if after.real == then.real
    ]
    reached, now = {then.content}, look_at(then.path)
    while further := {after for before, after in edits if before in reached} - reached:
        reached |= further
    return now.real == then.real and now.content in reached


def _changed_lines(preview: Preview) -> Counter[str]:
    return Counter(line for line in preview.text.split("\n") if line.startswith(("+", "-")))


def spelled_out(answer: str, choices: Sequence[str]) -> str:
    """The answer to a question, in which a number stands for that choice, unless it is itself one."""
    by_number = {str(number): choice for number, choice in enumerate(choices, 1)}
    return answer if answer in choices else by_number.get(answer, answer)
