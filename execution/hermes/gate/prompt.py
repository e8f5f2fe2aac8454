"""Asks the person through Hermes's own approval prompt and buttons.

A hook's `approve` directive cannot serve: Hermes grants it without a word under yolo or a remembered choice, and at the
classic prompt never says what was chosen. So the prompt is raised directly, and its answer is the proof.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...approvals.prompting import PersonsChoice, PromptText
from ...installed import internals
from ...write.records import Surface
from . import prompt_text
from .prompt_text import Fitted
from .surfaces import Chat, person_at

_POLL_S = 0.25
_WITHDRAWN = "decided elsewhere"
Answer = tuple[str | None, str | None]
"""Hermes's word for the choice, and the person's reason."""
log = logging.getLogger("hermes_planner")


def can_ask() -> bool:
    """Not under yolo or `-z`, where the operator has asked for no prompts."""
    with suppress(internals.Missing):
        return not internals.prompts_are_off()
    return False


@dataclass(frozen=True, kw_only=True)
class HermesPrompt:
    surface: Surface
    chat: Chat | None
    is_unattended: Callable[[], bool]
    on_silence: Callable[[str], None]
    on_late_choice: Callable[[str, PersonsChoice], object]

    def __call__(self, text: PromptText, is_decided: Callable[[], bool]) -> PersonsChoice | None:
        if self.is_unattended():
            return None
        answer: Answer = None, None
        try:
            if self.chat:
                if not (fitted := prompt_text.for_a_chat(text, self.chat.adapter)):
                    return None
                answer = self._in_the_chat(self.chat, text.action, fitted, is_decided)
            elif self.surface.kind == "tui":
                with _withdrawn_when(is_decided, self.surface.key):
                    answer = _await(self.surface.key, self._notify(), prompt_text.for_the_tui(text))
            elif self.surface.kind == "terminal":
                answer = _at_the_terminal(prompt_text.for_the_terminal(text))
        except Exception as error:
            log.warning("planner: Hermes's prompt could not be used, so the call waits in the queue: %r", error)
        if not (choice := self._choice(answer, text.offers_always)):
            self.on_silence(text.action)
        return choice

    def _in_the_chat(self, chat: Chat, action: str, fitted: Fitted, is_decided: Callable[[], bool]) -> Answer:
        """The wait under the chat's own key takes a typed /approve or /deny, and ends with `approvals.timeout`."""
        notify, buttons = self._notify(), _Buttons(chat, fitted, is_decided)
        for message in fitted.before:  # If one does not arrive, nobody is asked.
            chat.send(message)

        def late(answer: Answer) -> None:
            if choice := self._choice(answer, fitted.offers_always):
                self.on_late_choice(action, choice)

        def show(request: dict[str, Any]) -> None:
            if not buttons.show(f"{self.surface.key}:planner-{uuid.uuid4().hex[:8]}"):
                notify(request)

        with _withdrawn_when(lambda: buttons.is_pressed or is_decided(), self.surface.key):
            typed = _await(self.surface.key, show, fitted)
        return typed if typed[0] else buttons.answer_or_else(late)

    def _notify(self) -> Callable[[dict[str, Any]], None]:
        notify: Callable[[dict[str, Any]], None] = internals.gateway_prompts.get()[self.surface.key]
        return notify

    def _choice(self, answer: Answer, offers_always: bool) -> PersonsChoice | None:
        person = person_at(self.surface, self.chat)
        if answer[0] == "always" and offers_always:
            return PersonsChoice("always", person)
        if answer[0] in ("session", "always"):
            return PersonsChoice("session", person)
        if answer[0] == "once":
            return PersonsChoice("once", person)
        return PersonsChoice("deny", person, answer[1]) if answer[0] == "deny" else None


class _Buttons:
    """Buttons that answer their own action for as long as it waits, and never the chat's next prompt."""

    def __init__(self, chat: Chat, fitted: Fitted, is_decided: Callable[[], bool]) -> None:
        self._chat, self._fitted, self._is_decided = chat, fitted, is_decided
        self._lock, self._tried, self._is_shown = threading.Lock(), threading.Event(), False
        self._answer: Answer = None, None
        self._late: Callable[[Answer], None] | None = None

    @property
    def is_pressed(self) -> bool:
        return bool(self._answer[0])

    def show(self, key: str) -> bool:
        threading.Thread(target=copy_context().run, args=(self._wait, key), name="planner-buttons", daemon=True).start()
        self._tried.wait()
        return self._is_shown

    def answer_or_else(self, late: Callable[[Answer], None]) -> Answer:
        """If they have not been pressed yet, a later press goes to `late`."""
        with self._lock:
            self._late = late
            return self._answer

    def _wait(self, key: str) -> None:
        try:
            answer = _await(key, partial(self._send_and_wait, key), self._fitted)
        finally:
            self._tried.set()
        with self._lock:
            self._answer, late = answer, self._late
        if late:
            late(answer)

    def _send_and_wait(self, key: str, request: object) -> None:
        """Hermes's own time limit starts only once this returns."""
        self._is_shown = self._chat.send_buttons(key, self._fitted)
        self._tried.set()
        while self._is_shown and internals.is_awaiting_decision(key) and not _is_true(self._is_decided):
            time.sleep(2 * _POLL_S)
        internals.decide(key, "deny", reason=_WITHDRAWN)


def _await(key: str, notify: Callable[[Any], None], fitted: Fitted) -> Answer:
    name = f"planner:{uuid.uuid4().hex}"
    request = {"command": fitted.command, "description": fitted.description, "allow_permanent": fitted.offers_always}
    decision = internals.await_decision(key, notify, {**request, "pattern_key": name, "pattern_keys": [name]})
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
            if _is_true(is_over) and not answered.is_set():
                internals.decide(key, "deny", reason=_WITHDRAWN)

    watcher = threading.Thread(target=watch, name="planner-prompt", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        answered.set()
        watcher.join()


def _is_true(question: Callable[[], bool]) -> bool:
    with suppress(Exception):  # As when the queue is locked. It is asked again.
        return question()
    return False
