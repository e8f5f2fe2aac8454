"""Asks the person through Hermes's own approval prompt and buttons.

A hook's `approve` directive cannot serve: Hermes grants it without a word under yolo or a remembered choice, and at the
classic prompt never says what was chosen. So the prompt is raised directly, and its answer is the proof.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...write.prompting import PersonsChoice, PromptText
from ...write.records import Surface
from ..internals import internal
from . import surfaces

_POLL_S = 0.5
_DECIDED_ELSEWHERE = "decided in the queue"
# What fits in the message that carries the buttons. A longer preview is sent before it.
_ROOM = {"telegram": 3_000}
_USUAL_ROOM = 1_200
log = logging.getLogger("hermes_planner")


def can_ask() -> bool:
    """Not under yolo or `-z`, where the operator has asked for no prompts."""
    is_bypassed = internal("tools.approval", "is_approval_bypass_active")
    return bool(is_bypassed) and not is_bypassed()


class HermesPrompt:
    def __init__(
        self,
        surface: Surface,
        on_silence: Callable[[str, "LateButtons | None"], None],
        is_unattended: Callable[[], bool],
    ) -> None:
        self._surface, self._on_silence, self._is_unattended = surface, on_silence, is_unattended

    def __call__(self, text: PromptText, is_decided: Callable[[], bool]) -> PersonsChoice | None:
        if self._is_unattended():
            return None
        ask = self._at_the_terminal if self._surface.kind == "terminal" else self._through_the_gateway
        answer, reason, buttons = None, None, None
        try:
            answer, reason = ask(text, is_decided)
            # Hermes answers `deny` for a turn that is stopped.
            if reason == _DECIDED_ELSEWHERE or internal("tools.interrupt", "is_interrupted")():
                answer = None
            if not answer and self._surface.kind == "chat":
                buttons = LateButtons.take_over(self._surface, text.action)
        except Exception as error:
            answer = None
            log.warning("planner: Hermes's prompt could not be used, so the call waits in the queue: %r", error)
        if not (choice := _choice(answer, reason, self._surface)):
            self._on_silence(text.action, buttons)
        return choice

    def _at_the_terminal(self, text: PromptText, is_decided: Callable[[], bool]) -> tuple[str | None, str | None]:
        cli = surfaces.classic_prompt()
        print(f"\n{_shown(text.preview)}\n", flush=True)  # The prompt's box would cut it.
        summary, began = _shown(text.summary), time.monotonic()

        def withdraw() -> None:
            if (state := cli._approval_state) and state["command"] == summary:
                state["response_queue"].put(_DECIDED_ELSEWHERE)

        with _withdrawn_when(is_decided, withdraw):
            answer = cli._approval_callback(summary, _shown(text.choices), allow_permanent=False)
        # It answers `deny` when its time is up, too.
        is_silence = answer == "deny" and time.monotonic() - began >= _timeout_s()
        return None if is_silence else answer, None

    def _through_the_gateway(self, text: PromptText, is_decided: Callable[[], bool]) -> tuple[str | None, str | None]:
        surface, preview = self._surface, _shown(text.preview)
        room = _ROOM.get(surface.platform, _USUAL_ROOM) - len(text.summary)
        if surface.kind == "chat" and len(preview) > room:
            _send_in_parts(surface, preview)
            preview = "(in full above)"
        name = f"planner:{text.action}"
        request = {"command": f"{_shown(text.summary)}\n\n{preview}", "description": _shown(text.choices)}
        notify = internal("tools.approval", "_gateway_notify_cbs")[surface.key]

        def withdraw() -> None:
            internal("tools.approval", "resolve_gateway_approval")(surface.key, "deny", reason=_DECIDED_ELSEWHERE)

        with _withdrawn_when(is_decided, withdraw):
            decision = internal("tools.approval", "_await_gateway_decision")(
                surface.key, notify, {**request, "pattern_key": name, "pattern_keys": [name], "allow_permanent": False}
            )
        is_answered = decision.get("resolved") and not decision.get("cancelled")
        return decision.get("choice") if is_answered else None, decision.get("reason")


class LateButtons:
    """Makes buttons whose prompt timed out answer their own action, and not the chat's next prompt."""

    def __init__(self, surface: Surface, key: str, entry: Any) -> None:
        self._surface, self._key, self._entry = surface, key, entry

    @classmethod
    def take_over(cls, surface: Surface, action: str) -> "LateButtons | None":
        sessions = getattr(surfaces.chat_adapter(surface.key), "_approval_state", {})
        if not (button := next((id for id, key in reversed(sessions.items()) if key == surface.key), None)):
            return None
        sessions[button] = key = f"planner:{action}:{button}"
        entry = internal("tools.approval", "_ApprovalEntry")({})
        internal("tools.approval", "_gateway_queues")[key] = [entry]
        return cls(surface, key, entry)

    def choice(self) -> PersonsChoice | None:
        return _choice(self._entry.result, None, self._surface)

    def close(self) -> None:
        """A press is then told that the matter is settled."""
        internal("tools.approval", "_gateway_queues").pop(self._key, None)
        sessions = surfaces.chat_adapter(self._surface.key)._approval_state
        for button in [id for id, key in list(sessions.items()) if key == self._key]:
            del sessions[button]


@contextmanager
def not_asked_again(command: str) -> Iterator[None]:
    """While a command runs that was approved with Hermes's warning in view, Hermes does not ask about that warning."""
    detect, remembered = (
        internal("tools.approval", name) for name in ("detect_dangerous_command", "_session_approved")
    )
    is_flagged, pattern, _ = detect(command) if detect and remembered is not None else (False, None, None)
    approved = (
        remembered.setdefault(internal("tools.approval", "get_current_session_key")(), set()) if is_flagged else set()
    )
    added = {pattern} - approved
    approved |= added
    try:
        yield
    finally:
        approved -= added


def _choice(answer: str | None, reason: str | None, surface: Surface) -> PersonsChoice | None:
    if answer in ("session", "always"):
        return PersonsChoice("session", surfaces.person_at(surface))
    if answer == "once":
        return PersonsChoice("once", surfaces.person_at(surface))
    return PersonsChoice("deny", surfaces.person_at(surface), reason) if answer == "deny" else None


@contextmanager
def _withdrawn_when(is_decided: Callable[[], bool], withdraw: Callable[[], None]) -> Iterator[None]:
    answered = threading.Event()

    def watch() -> None:
        while not answered.wait(_POLL_S):
            with suppress(Exception):  # The prompt then runs its time.
                if is_decided() and not answered.is_set():
                    withdraw()

    watcher = threading.Thread(target=watch, name="planner-prompt", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        answered.set()
        watcher.join()


def _send_in_parts(surface: Surface, text: str) -> None:
    """The adapter splits it. If it does not arrive, nobody is asked."""
    source = surfaces.chat_source(surface.key)
    thread = surfaces.messaging_gateway()._thread_metadata_for_source(source)
    block = "```\n" + text.replace("```", "`\u200b``") + "\n```"
    sent = surfaces.on_gateway_loop(surfaces.chat_adapter(surface.key).send(source.chat_id, block, metadata=thread))
    if not sent.success:
        raise OSError(sent.error)


def _shown(text: str) -> str:
    """Without secrets, and with nothing that could move a cursor or hide a line."""
    from agent.redact import redact_sensitive_text

    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in redact_sensitive_text(text))


def _timeout_s() -> float:
    """As the classic prompt reads it."""
    return int(internal("cli", "CLI_CONFIG").get("approvals", {}).get("timeout", 60))
