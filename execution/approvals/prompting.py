"""Puts a held call to the person in the conversation, and stores the answer."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from ...planner.errors import Refusal
from ...policy.authority.scope import credential_refusal
from ..write import locks, notices, trusted_commands, workspace
from ..write.queue import WriteQueue
from ..write.records import Action
from ..write.settings import is_paused
from . import decisions

_POLL_S = 0.1


class PromptText(NamedTuple):
    action: str
    summary: str
    preview: str
    choices: str
    """What each choice would do."""
    may_hold_credentials: bool = False
    offers_always: bool = False


class PersonsChoice(NamedTuple):
    answer: Literal["once", "session", "always", "deny"]
    person: str
    reason: str | None = None


Prompt = Callable[[PromptText, Callable[[], bool]], PersonsChoice | None]
"""Gives a choice only if an allowed person made it. It stops waiting once its second argument returns true."""


def ask(queue: WriteQueue, action: Action, prompt: Prompt) -> tuple[Action, str | None]:
    """The action as it then stands, and what the model should know if the person chose to approve its task."""

    def is_decided() -> bool:  # Asked on another thread.
        return WriteQueue(queue.home).actions.find(action.id).state != "waiting"

    choice, note = prompt(_text(queue, action), is_decided), None
    if choice and not is_decided():
        try:
            note = _store(queue, action, choice)
        except Refusal as refusal:  # As when it was decided in the queue at the same moment.
            note = f"The user's choice at the prompt was not taken: {refusal}."
    while locks.is_being_decided(queue.folder, action.owner):
        time.sleep(_POLL_S)
    return queue.actions.find(action.id), note


def _store(queue: WriteQueue, action: Action, choice: PersonsChoice) -> str | None:
    if choice.answer == "deny":
        queue.close_action(decisions.reject(queue, action, choice.person, choice.reason))
        return None
    decisions.check(queue, [action])
    note = None
    try:
        if choice.answer == "always":
            trusted_commands.trust(queue, [action], choice.person)
        elif choice.answer == "session":
            note = notices.task_approved(workspace.approve(queue, action, choice.person).folder)
    except Refusal as refusal:
        note = f"Only this call was approved, because {refusal}. Tell the user."
    decisions.approve(queue, action, choice.person)
    return note


def _text(queue: WriteQueue, action: Action) -> PromptText:
    preview = action.preview
    is_secret = any(credential_refusal(target.real) for target in preview.targets)
    choices = ["Once runs this call."]
    if not (workspace.obstacle(queue.home, action) or is_paused(queue.folder)):
        choices.append(
            f"Session also lets the rest of this turn edit files and run commands in {action.workspace}, "
            f"with no network. `hermes planner undo {action.id[:8]}` takes that back."
        )
    if offers_always := not trusted_commands.obstacle(queue, action):
        terms = trusted_commands.terms(action.call.job, action.scripts)
        choices.append(f"Always lets this exact command run unasked for 7 days. {terms}")
    lines = [preview.summary.partition("\n")[0][:200], *(f"! {text}" for text in (preview.warning,) if text)]
    plan = [f"Planned: {'; '.join(action.plan)}"] if action.plan else []
    shown = "\n".join([*plan, preview.text])
    return PromptText(action.id, "\n".join(lines), shown, " ".join(choices), is_secret, offers_always)
