"""Asks the person through Hermes's own approval prompt and buttons.

A hook's `approve` directive cannot serve: Hermes grants it without a word under yolo or a remembered choice, and at the
classic prompt never says what was chosen. So the prompt is raised directly, and its answer is the proof.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...approvals.pipeline import Choice, ChoiceKind, decide_at_a_prompt
from ...installed import internals
from ...write.queue import WriteQueue
from ...write.records import Action, Surface
from . import prompt_text
from .prompt_text import Fitted
from .runner import ready_to_run
from .surfaces import Chat, Origin, person_at

_POLL_S = 0.25
_WITHDRAWN = "decided elsewhere"
_KINDS: Mapping[str, ChoiceKind] = {"once": "once", "session": "workspace", "always": "always", "deny": "deny"}
Answer = tuple[str | None, str | None]
"""Hermes's word for the choice, and the person's reason."""
log = logging.getLogger("hermes_planner")


def can_ask() -> bool:
    """Whether prompts are on. Under yolo or `-z`, the operator has asked for none."""
    with suppress(internals.Missing):
        return not internals.prompts_are_off()
    return False


class HermesPrompt(NamedTuple):
    home: Path
    origin: Origin
    surface: Surface
    chat: Chat | None

    def ask(self, action: Action) -> Choice | None:
        """The person's choice. It stops waiting for one once the action is decided elsewhere."""
        if self.origin.is_unattended:
            return None
        text, is_decided = prompt_text.for_action(WriteQueue(self.home), action), partial(self._is_decided, action)
        answer: Answer = None, None
        try:
            if self.chat:
                if not (fitted := prompt_text.for_a_chat(text, self.chat.adapter)):
                    return None
                answer = self._in_the_chat(self.chat, action, fitted)
            elif self.surface.kind == "tui":
                notify = internals.gateway_prompts.get()[self.surface.key]
                with _withdrawn_when(is_decided, self.surface.key):
                    answer = _await(self.surface.key, notify, prompt_text.for_the_tui(text))
            elif self.surface.kind == "terminal":
                answer = _at_the_terminal(prompt_text.for_the_terminal(text))
        except Exception as error:
            log.warning("planner: Hermes's prompt could not be used, so the call waits in the queue: %r", error)
        choice = self._choice(answer, text.offers_always)
        self.origin.is_unattended |= not (choice or is_decided())
        return choice

    def _in_the_chat(self, chat: Chat, action: Action, fitted: Fitted) -> Answer:
        """Waits for a button, or under the chat's own key for a typed /approve or /deny, until `approvals.timeout`."""
        notify, is_decided = internals.gateway_prompts.get()[self.surface.key], partial(self._is_decided, action)
        pressed: Future[Answer] = Future()
        for message in fitted.before:  # If one does not arrive, nobody is asked.
            chat.send(message)

        def late(press: Future[Answer]) -> None:
            if choice := self._choice(press.result(), fitted.offers_always):
                with (queue := WriteQueue(self.home)).deferring(f"the late answer to action {action.id} failed"):
                    decide_at_a_prompt(queue, action, choice, ready_to_run)

        def show(request: dict[str, Any]) -> None:
            key = f"{self.surface.key}:planner-{uuid.uuid4().hex[:8]}"
            if not _show_buttons(chat, key, fitted, is_decided, pressed):
                notify(request)

        with _withdrawn_when(lambda: (pressed.done() and bool(pressed.result()[0])) or is_decided(), self.surface.key):
            typed = _await(self.surface.key, show, fitted)
        if typed[0] or pressed.done():
            return typed if typed[0] else pressed.result()
        pressed.add_done_callback(late)
        return None, None

    def _is_decided(self, action: Action) -> bool:
        with suppress(Exception):  # As when the queue is locked. It is asked again.
            return WriteQueue(self.home).actions.find(action.id).state != "waiting"
        return False

    def _choice(self, answer: Answer, offers_always: bool) -> Choice | None:
        kind = _KINDS.get("session" if answer[0] == "always" and not offers_always else answer[0] or "")
        reason = (answer[1] or "").strip() if kind == "deny" else ""
        return kind and Choice(kind, person_at(self.surface, self.chat), reason)


def _show_buttons(
    chat: Chat, key: str, fitted: Fitted, is_decided: Callable[[], bool], pressed: Future[Answer]
) -> bool:
    """Shows buttons, if the chat has them. Under a key of their own, they answer only their action while it waits."""
    shown: Future[bool] = Future()

    def send_and_wait(request: object) -> None:
        """Keeps the buttons alive. Hermes's own time limit starts only once this returns."""
        shown.set_result(chat.send_buttons(key, fitted))
        while shown.result() and internals.is_awaiting_decision(key) and not is_decided():
            time.sleep(2 * _POLL_S)
        internals.decide(key, "deny", reason=_WITHDRAWN)

    def wait() -> None:
        try:
            pressed.set_result(_await(key, send_and_wait, fitted))
        finally:
            if not shown.done():
                shown.set_result(False)

    threading.Thread(target=copy_context().run, args=(wait,), name="planner-buttons", daemon=True).start()
    return shown.result()


def _await(key: str, notify: Callable[[Any], None], fitted: Fitted) -> Answer:
    name = f"planner:{uuid.uuid4().hex}"
    decision = internals.await_decision(key, notify, {**fitted.card, "pattern_key": name, "pattern_keys": [name]})
    # Hermes answers `deny` for a turn that is stopped.
    is_void = decision.get("cancelled") or decision.get("reason") == _WITHDRAWN or internals.is_interrupted()
    return (
        (decision.get("choice"), decision.get("reason")) if decision.get("resolved") and not is_void else (None, None)
    )


def _at_the_terminal(fitted: Fitted) -> Answer:
    from cli import CLI_CONFIG

    print(*fitted.before, flush=True)
    began = time.monotonic()
    answer = internals.terminal_prompt()(fitted.command, fitted.description, allow_permanent=fitted.offers_always)
    # 0.19.0 answers `deny` when its time is up, too.
    is_late = time.monotonic() - began >= int(CLI_CONFIG.get("approvals", {}).get("timeout", 60))
    return None if (answer == "deny" and is_late) or internals.is_interrupted() else answer, None


@contextmanager
def _withdrawn_when(is_over: Callable[[], bool], key: str) -> Iterator[None]:
    answered = threading.Event()

    def watch() -> None:
        while not answered.wait(_POLL_S):
            if is_over() and not answered.is_set():
                internals.decide(key, "deny", reason=_WITHDRAWN)

    watcher = threading.Thread(target=watch, name="planner-prompt", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        answered.set()
        watcher.join()
