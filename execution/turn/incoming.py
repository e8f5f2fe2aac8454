"""Checks a request as it arrives, and works out the roots of its session."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...planner.errors import RequestError
from ...planner.evidence import MAX_REQUEST_CHARS, Request
from ...policy.authority.scope import Scope, is_within
from ...policy.settings.config import Settings
from ..evidence.history import Conversation, Message
from ..evidence.situation import Situation
from ..host import Host
from ..storage.home import main_home
from ..storage.recent import Recent

# Each root costs the worker a kernel rule, and each path a comparison.
MAX_STAND_INS = 500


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


def build_scope(cwd: str, home: Path, settings: Settings, host: Host) -> Scope:
    user_home = _real("~")
    hermes_home = _real(str(home))
    limits = Scope(
        user_homes=tuple(dict.fromkeys([user_home, _real(host.tilde)])),
        hermes_homes=tuple(dict.fromkeys([hermes_home, str(main_home(Path(hermes_home)))])),
        workspace=os.path.join(hermes_home, "workspace"),
        install_trees=tuple(map(_real, host.install_trees)),
        vault=settings.brain.vault and _real(settings.brain.vault),
    )
    wanted = [cwd, *map(_real, settings.roots)]
    if any(map(limits.is_too_wide, wanted)):
        wanted += [_real(f"{hermes_home}/workspace"), *_visible_parts(user_home)]
    usable = {path for path in wanted if os.path.exists(path) and not limits.is_too_wide(path)}
    roots: list[str] = []
    # With the slash appended, a folder sorts directly before what it holds.
    for path in sorted(usable, key=lambda path: path + "/"):
        if not limits.exclusion(path) and not (roots and is_within(path, roots[-1])):
            roots.append(path)
    return replace(limits, roots=tuple(roots))


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _visible_parts(user_home: str) -> list[str]:
    try:
        with os.scandir(user_home) as entries:
            # The kernel would follow a link, and so grant what it leads to.
            parts = [
                (not entry.is_dir(), entry.path)
                for entry in entries
                if not entry.name.startswith(".") and not entry.is_symlink() and (entry.is_dir() or entry.is_file())
            ]
    except OSError:
        return []
    return [path for _, path in sorted(parts)[:MAX_STAND_INS]]
