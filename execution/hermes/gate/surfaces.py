"""Finds where a conversation's person is: at Hermes's classic prompt, in its TUI, or in a chat.

Where that cannot be told, there is no surface, and a held call waits in the queue.
"""

import asyncio
import getpass
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from ...installed import internals
from ...installed.host import is_at_the_classic_prompt
from ...write.records import Surface
from .prompt_text import Fitted

_SEND_WAIT_S = 30


class Chat(NamedTuple):
    """A conversation of the messaging gateway, reached through its platform's adapter."""

    gateway: Any
    loop: asyncio.AbstractEventLoop
    session: Any

    @classmethod
    def find(cls, gateway: Any, loop: asyncio.AbstractEventLoop, key: str) -> "Chat | None":
        sessions = (each for each in gateway.session_store.list_sessions() if each.session_key == key and each.origin)
        return next((cls(gateway, loop, session) for session in sessions), None)

    @property
    def adapter(self) -> Any:
        return internals.chat_adapter(self.gateway, self.session.origin)

    def send(self, text: str) -> None:
        """Raises if it did not arrive."""
        sent = self._run(self.adapter.send(self.session.origin.chat_id, text, metadata=self._thread))
        if not sent.success:
            raise OSError(sent.error)

    def send_buttons(self, key: str, fitted: Fitted) -> bool:
        """A press decides the approval that waits under `key`. False if the platform has no buttons."""
        if not (send := getattr(self.adapter, "send_exec_approval", None)):
            return False
        card = {"command": fitted.command, "description": fitted.description, "allow_permanent": fitted.offers_always}
        sent = self._run(send(chat_id=self.session.origin.chat_id, session_key=key, metadata=self._thread, **card))
        return bool(sent.success)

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

    def note_gateway(self, gateway: Any) -> None:
        """Call it in `pre_gateway_dispatch`, which runs on the gateway's loop."""
        self._gateway = gateway, asyncio.get_running_loop()

    def chat(self, key: str) -> Chat | None:
        """None also until the gateway has received its first message."""
        return Chat.find(*self._gateway, key) if self._gateway else None

    def current(self) -> Surface | None:
        """Call it in the turn's context."""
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
    """Hermes checks who pressed a button but does not pass that on. In a private chat it can only be one person."""
    if surface.kind != "chat":
        user = f"uid {os.getuid()}"
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        return f"operator {user} {'in the TUI' if surface.kind == 'tui' else 'at the prompt'}"
    if chat and (source := chat.session.origin).chat_type == "dm":
        return f"{surface.platform} user {source.user_id} ({source.user_name})"
    return f"an allowed user in {surface.platform} chat {surface.chat}"
