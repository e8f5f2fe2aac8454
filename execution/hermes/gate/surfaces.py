"""Finds where a conversation's person is: at Hermes's classic prompt, in its TUI, or in a chat.

Hermes publishes none of this. Where a part has moved, there is no surface, and a held call waits in the queue.
"""

import asyncio
import getpass
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from ...write.records import Surface
from ..internals import internal

_SEND_WAIT_S = 30


def current_surface() -> Surface | None:
    """Call it in the turn's context."""
    if classic_prompt():
        return Surface(kind="terminal", key="")
    session_key, variable = internal("tools.approval", "get_current_session_key"), session_variable
    key = str(session_key("")) if session_key else ""
    if key not in (internal("tools.approval", "_gateway_notify_cbs") or ()):
        return None
    if chat_source(key):
        return Surface(kind="chat", key=key, platform=variable("PLATFORM"), chat=variable("CHAT_ID"))
    return Surface(kind="tui", key=key) if "tui_gateway.server" in sys.modules else None


def person_at(surface: Surface) -> str:
    """Hermes checks who pressed a button but does not pass that on. In a private chat it can only be one person."""
    if surface.kind != "chat":
        user = f"uid {os.getuid()}"
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        return f"operator {user} {'in the TUI' if surface.kind == 'tui' else 'at the prompt'}"
    source = chat_source(surface.key)
    if source and source.chat_type == "dm":
        return f"{surface.platform} user {source.user_id} ({source.user_name})"
    return f"an allowed user in {surface.platform} chat {surface.chat}"


def session_variable(name: str) -> str:
    lookup = internal("gateway.session_context", "get_session_env")
    return str(lookup(f"HERMES_SESSION_{name}", "")) if lookup else ""


def classic_prompt() -> Any:
    """Hermes's CLI object, while its prompt is up on a terminal. With `-q` or `-z` it never is."""
    cli = getattr(internal("hermes_cli.plugins", "get_plugin_manager")(), "_cli_ref", None)
    return cli if getattr(cli, "_app", None) and os.isatty(0) else None


def messaging_gateway() -> Any:
    reference = getattr(sys.modules.get("gateway.run"), "_gateway_runner_ref", None)
    return reference() if reference else None


def chat_session(key: str) -> Any:
    gateway = messaging_gateway()
    return getattr(getattr(gateway, "session_store", None), "_entries", {}).get(key)


def chat_source(key: str) -> Any:
    return getattr(chat_session(key), "origin", None)


def chat_adapter(key: str) -> Any:
    return messaging_gateway()._adapter_for_source(chat_source(key))


def on_gateway_loop(work: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(work, messaging_gateway()._gateway_loop).result(_SEND_WAIT_S)
