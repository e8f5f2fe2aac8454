"""Finds where a conversation's person is: at Hermes's classic prompt, in its TUI, or in a chat.

Where that cannot be told, there is no surface, and a held call waits in the queue.
"""

import asyncio
import sys
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...installed import internals
from ...installed.host import is_at_the_classic_prompt
from ...receipts.actor import operator
from ...write.records import Job, Surface
from .prompt_text import Fitted

_SEND_WAIT_S = 30


@dataclass
class Origin:
    """What a session's calls answer to. A subagent shares its parent's."""

    conversation: str = ""
    turn: str = ""
    asked: str = ""
    surface: Surface | None = None
    is_unattended: bool = False
    """Whether a prompt of this turn timed out. Its other calls then go straight to the queue."""
    job: Job | None = None
    has_answered: bool = False


class Chat(NamedTuple):
    """A conversation of the messaging gateway, reached through its platform's adapter."""

    gateway: Any
    loop: asyncio.AbstractEventLoop
    session: Any

    @property
    def adapter(self) -> Any:
        return internals.chat_adapter(self.gateway, self.session.origin)

    def send(self, text: str) -> None:
        """Sends a message, and raises if it did not arrive."""
        sent = self._run(self.adapter.send(self.session.origin.chat_id, text, metadata=self._thread))
        if not sent.success:
            raise OSError(sent.error)

    def send_buttons(self, key: str, fitted: Fitted) -> bool:
        """Shows buttons that decide the approval which waits under `key`. False if the platform has none."""
        if not (send := getattr(self.adapter, "send_exec_approval", None)):
            return False
        place = {"chat_id": self.session.origin.chat_id, "session_key": key, "metadata": self._thread}
        return bool(self._run(send(**place, **fitted.card)).success)

    def start_turn(self, text: str) -> None:
        from gateway.platforms.base import MessageEvent

        self._run(self.adapter.handle_message(MessageEvent(text=text, source=self.session.origin, internal=True)))

    @property
    def _thread(self) -> dict[str, str] | None:
        return {"thread_id": thread} if (thread := self.session.origin.thread_id) else None

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(_SEND_WAIT_S)


class Surfaces:
    def __init__(self) -> None:
        self._gateway: tuple[Any, asyncio.AbstractEventLoop] | None = None
        self.cli: Any = None
        """Hermes's CLI object, once its classic prompt has been seen."""

    def note_gateway(self, gateway: Any = None, **_: Any) -> None:
        """Remembers the gateway and its event loop. Call it in `pre_gateway_dispatch`, which runs there."""
        self._gateway = gateway, asyncio.get_running_loop()

    def chat(self, key: str) -> Chat | None:
        """The chat with this key. None is known until the gateway has received its first message."""
        if not self._gateway:
            return None
        sessions = self._gateway[0].session_store.list_sessions()
        return next((Chat(*self._gateway, each) for each in sessions if each.session_key == key and each.origin), None)

    def current(self) -> Surface | None:
        """The surface of the turn in whose context it is called."""
        from gateway.session_context import get_session_env

        key, platform, chat = (get_session_env(f"HERMES_SESSION_{name}", "") for name in ("KEY", "PLATFORM", "CHAT_ID"))
        with suppress(internals.Missing):
            if is_at_the_classic_prompt():
                self.cli = getattr(internals.terminal_prompt(), "__self__", self.cli)
                return Surface(kind="terminal", key="")
            if self.chat(key):
                return Surface(kind="chat", key=key, platform=platform, chat=chat)
            if "tui_gateway.server" in sys.modules and key in internals.gateway_prompts.get():
                return Surface(kind="tui", key=key)
        return None


def person_at(surface: Surface, chat: Chat | None) -> str:
    """Names who answered. Hermes checks who pressed a button but does not say, so only a private chat tells."""
    if surface.kind != "chat":
        return f"{operator()} {'in the TUI' if surface.kind == 'tui' else 'at the prompt'}"
    if chat and (source := chat.session.origin).chat_type == "dm":
        return f"{surface.platform} user {source.user_id} ({source.user_name})"
    return f"an allowed user in {surface.platform} chat {surface.chat}"
