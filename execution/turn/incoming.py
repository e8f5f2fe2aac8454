"""A request as it arrives, and its checking."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...planner.errors import RequestError
from ...planner.request import MAX_REQUEST_CHARS, Request
from ...policy.settings.config import Settings
from ..evidence.history import Conversation, Message
from ..evidence.situation import Situation
from ..host import Host
from ..storage.recent import Recent
from .roots import build_scope


@dataclass(frozen=True)
class Incoming:
    text: str
    cwd: str | os.PathLike[str] | None
    session: str = ""
    history: Sequence[Message] | Conversation = ()
    """OpenAI-style messages before this request, or what was already gathered from them."""
    flags: tuple[str, ...] = ("SHADOW", "READ", "BRAIN")
    """What the operator types is its own permission, so only a live turn narrows these."""
    snapshot: Recent[Any] | None = None
    """See `Situation.snapshot`."""


def situate(incoming: Incoming, home: Path, host: Host, settings: Settings) -> Situation:
    if len(incoming.text) > MAX_REQUEST_CHARS:
        raise RequestError(f"the request is longer than {MAX_REQUEST_CHARS:,} characters; shorten it")
    cwd = os.path.expanduser(incoming.cwd or host.cwd)
    if not os.path.isdir(cwd):
        raise RequestError(f"{cwd} is not a directory; name one that exists")
    cwd, history = os.path.realpath(cwd), incoming.history
    # Half of a surrogate pair, from a terminal or from JSON, cannot be stored or sent.
    text = incoming.text.encode(errors="replace").decode()
    return Situation(
        request=Request(text=text, cwd=cwd, home=os.path.realpath(host.tilde), session=incoming.session),
        conversation=history if isinstance(history, Conversation) else Conversation.of(history),
        home=home,
        settings=settings,
        scope=build_scope(cwd, home, settings, host),
        host=host,
        flags=incoming.flags,
        snapshot=incoming.snapshot,
    )
