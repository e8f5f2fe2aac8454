"""Starts a conversation's next turn once its held call is decided elsewhere, so that nobody has to say "go on"."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

from ...installed.installation import reaches_any_session
from ...write import notices
from ...write.queue import UNDECIDED, UNEXPIRED, WriteQueue
from ...write.records import Surface
from .surfaces import Surfaces

POLL_S = 1.0
_SAY_ANYTHING = "The held call is decided. Send any message, and I will go on."
log = logging.getLogger("hermes_planner")


class Waker:
    """Watches the queue for decisions, with a thread for each conversation of this process that has a call held."""

    def __init__(self, surfaces: Surfaces) -> None:
        self._surfaces, self._lock = surfaces, threading.Lock()
        self.contexts: dict[Path, Any] = {}
        """By Hermes's home: later releases load a plugin once for each profile."""
        self._watched: dict[tuple[Path, str], Surface] = {}
        self._busy: dict[str, str] = {}
        """From each conversation that is in a turn to that turn."""

    def watch(self, home: Path, conversation: str, surface: Surface) -> None:
        with self._lock:
            if (home, conversation) not in self._watched:
                threading.Thread(target=self._run, args=(home, conversation), name="planner-waker", daemon=True).start()
            self._watched[home, conversation] = surface.model_copy()  # A new object, which a round in progress keeps.

    def note_turn(self, conversation: str, turn: str) -> None:
        with self._lock:
            self._busy[conversation] = turn

    def note_end(self, turn: str) -> None:
        """Notes a turn's end by its own id, since compression can give its conversation a new one."""
        with self._lock:
            self._busy = {conversation: each for conversation, each in self._busy.items() if each != turn}

    def _run(self, home: Path, conversation: str) -> None:
        woken_for: set[str] = set()
        while True:
            time.sleep(POLL_S)
            surface = self._watched[home, conversation]
            try:
                is_over = self._wake_if_decided(WriteQueue(home), conversation, surface, woken_for)
            except Exception as error:
                is_over = True
                log.warning("planner: conversation %s goes on at its next message: %r", conversation, error)
            with self._lock:
                if is_over and self._watched[home, conversation] is surface:
                    del self._watched[home, conversation]
                    return

    def _wake_if_decided(self, queue: WriteQueue, conversation: str, surface: Surface, woken_for: set[str]) -> bool:
        """Wakes the conversation if it has news, and says whether nothing is left to wait for."""
        waiting = queue.actions.count(f"owner = ? AND {UNDECIDED} AND {UNEXPIRED}", conversation, time.time())
        if queue.is_being_decided(conversation):
            return False
        news = {action.id for action in queue.news(conversation) if action.calls_for_a_turn} - woken_for
        if news and queue.settings.go_on:
            ctx = self.contexts.get(queue.home) or next(iter(self.contexts.values()))
            if conversation in self._busy or not self._wake(ctx, conversation, surface):
                return False
            woken_for |= news
        return not waiting

    def _wake(self, ctx: Any, conversation: str, surface: Surface) -> bool:
        """Starts a turn, unless the person has left for another conversation. False if it must be tried again."""
        text = f"[SYSTEM: {notices.WAKE}]"
        if surface.kind == "terminal":
            if self._surfaces.cli.session_id == conversation:
                ctx.inject_message(text)
        elif surface.kind == "tui":
            if reaches_any_session(ctx):
                ctx.inject_message(text, session_key=surface.key)
        elif not (chat := self._surfaces.chat(surface.key)):
            return False
        elif chat.session.session_id == conversation:
            if not reaches_any_session(ctx):
                chat.start_turn(text)
            elif not ctx.inject_message(text, session_key=surface.key):  # The operator has not allowed it.
                chat.send(_SAY_ANYTHING)
        return True
