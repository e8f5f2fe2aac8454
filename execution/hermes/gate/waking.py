"""Starts a conversation's next turn once its held call is decided elsewhere, so that nobody has to say "go on"."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...write import locks, notices
from ...write.prompting import PersonsChoice
from ...write.queue import WriteQueue, calls_for_a_turn
from ...write.records import Surface
from ...write.settings import settings_or_defaults
from ..internals import internal
from . import surfaces
from .prompt import LateButtons

POLL_S = 1.0
Decide = Callable[[Path, str, PersonsChoice], object]
"""Carries out a choice on an action of the queue in a home, as the `queue` command does."""
log = logging.getLogger("hermes_planner")


class Waker:
    """Its thread runs only while a conversation of this process has a call held."""

    def __init__(self, decide: Decide) -> None:
        self._decide, self._lock = decide, threading.Lock()
        self._watched: dict[tuple[Path, str], Surface] = {}
        self._buttons: dict[tuple[Path, str], LateButtons] = {}
        self._woken_for: dict[tuple[Path, str], set[str]] = {}
        self._is_running = False

    def watch(self, home: Path, conversation: str, surface: Surface) -> None:
        with self._lock:
            self._watched[home, conversation] = surface.model_copy()  # A new object, which a round in progress keeps.
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="planner-waker", daemon=True).start()

    def watch_buttons(self, home: Path, action: str, buttons: LateButtons) -> None:
        if earlier := self._buttons.get((home, action)):
            earlier.close()
        self._buttons[home, action] = buttons

    def _run(self) -> None:
        while True:
            time.sleep(POLL_S)
            for (home, conversation), surface in list(self._watched.items()):
                try:
                    is_over = self._tend(WriteQueue(home), conversation, surface)
                except Exception as error:
                    is_over = True
                    log.warning("planner: conversation %s goes on at its next message: %r", conversation, error)
                with self._lock:
                    if is_over and self._watched[home, conversation] is surface:
                        del self._watched[home, conversation]
                        self._woken_for.pop((home, conversation), None)
            with self._lock:
                if not self._watched:
                    self._is_running = False
                    return

    def _tend(self, queue: WriteQueue, conversation: str, surface: Surface) -> bool:
        """Whether nothing is left to wait for."""
        waiting = queue.undecided(conversation)
        self._tend_buttons(queue)
        if locks.is_being_decided(queue.folder, conversation):
            return False
        woken_for = self._woken_for.setdefault((queue.home, conversation), set())
        news = {action.id for action in queue.news(conversation) if calls_for_a_turn(action)} - woken_for
        if news and settings_or_defaults(queue.folder).go_on:
            if not _wake(conversation, surface):
                return False
            woken_for |= news
        return not waiting

    def _tend_buttons(self, queue: WriteQueue) -> None:
        for (home, action), buttons in list(self._buttons.items()):
            choice = buttons.choice()
            if home == queue.home and (choice or queue.actions.find(action).state != "waiting"):
                self._buttons.pop((home, action)).close()
                if choice:
                    threading.Thread(target=self._decide, args=(home, action, choice), daemon=True).start()


def _wake(conversation: str, surface: Surface) -> bool:
    """False while the conversation is busy. One that the person has left for another is not woken."""
    text = f"[SYSTEM: {notices.WAKE}]"
    if surface.kind == "tui":
        sessions = list(internal("tui_gateway.server", "_sessions").values())
        if any(session.get("running") for session in sessions if session.get("session_key") == surface.key):
            return False
        notice = {"type": "watch_disabled", "session_key": surface.key, "message": notices.WAKE}
        internal("tools.process_registry", "process_registry").completion_queue.put(notice)
    elif surface.kind == "terminal":
        if (cli := surfaces.classic_prompt()) and cli.session_id == conversation:
            if cli._agent_running:
                return False
            cli._pending_input.put(text)
    else:
        gateway, session = surfaces.messaging_gateway(), surfaces.chat_session(surface.key)
        if session and session.session_id == conversation:
            if surface.key in gateway._running_agents:
                return False
            return bool(
                surfaces.on_gateway_loop(gateway._inject_watch_notification(text, {"session_key": surface.key}))
            )
    return True
