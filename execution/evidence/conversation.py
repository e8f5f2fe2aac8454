"""Evidence from the conversation: what it holds, what was asked before, and what has changed since.

What is held is read from the history on every turn, so it survives a resume and is forgotten with compression.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...planner.evidence import Change, Entry, Evidence, Fact, Held
from ...policy.authority.scope import shown
from ..sandbox.protocol import stamp
from ..storage.recent import Recent
from ..turn.briefing import locate
from ..turn.situation import Message, Situation
from .history import MAX_MESSAGES, Holding, holdings, text_of
from .workspace import look_up

MAX_CONVERSATIONS = 64
MAX_HELD = 200
MAX_EARLIER_REQUESTS = 5
MAX_EARLIER_CHARS = 2_000


@dataclass
class _LastTurn:
    stamps: dict[str, str] | None = None
    complete: bool = False
    newest_ns: int = 0
    versions: dict[tuple[str, str], str] = field(default_factory=dict)
    """For each holding, the file's stamp when it was read."""


class ConversationSource:
    def __init__(self) -> None:
        self._last_turns: Recent[_LastTurn] = Recent(MAX_CONVERSATIONS)

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        request, history = situation.request, situation.history[-MAX_MESSAGES:]
        last = self._last_turns.obtain((request.session, request.cwd), _LastTurn) if request.session else _LastTurn()
        asked = [message for message in history if message.get("role") == "user"]

        latest = _latest_holdings(history, situation)
        entries = {entry.path: entry for entry in evidence.entries}
        unlisted = [path for path in latest if path not in entries]
        entries |= {entry.path: entry for entry in look_up(unlisted, situation)}
        files = {path: entry for path, entry in entries.items() if entry.kind == "file"}
        stamps = {path: stamp(entry.size, entry.modified_ns) for path, entry in files.items()}

        versions = {
            (path, holding.mark): _version_held(holding, files[path], last)
            for path, holding in latest.items()
            if path in files
        }
        held = [
            Held(
                path=path,
                how=latest[path].how,
                whole=latest[path].whole,
                stale=version != stamps[path],
                turns_ago=len(asked) - latest[path].turn + 1,
            )
            for (path, _), version in versions.items()
        ]
        up_to_date = {holding.path for holding in held if not holding.stale}
        changes = [change for change in _changes(files, stamps, last) if change.path not in up_to_date]

        last.stamps, last.complete, last.versions = stamps, evidence.complete, versions
        last.newest_ns = max((entry.modified_ns for entry in files.values()), default=0)
        earlier = [_earlier_request(message, situation) for message in asked[-MAX_EARLIER_REQUESTS:]]
        found = {"entries": tuple(entries.values()), "held": tuple(held), "changes": tuple(changes)}
        return evidence.model_copy(update=found | {"facts": (*evidence.facts, *earlier), "earlier_turns": len(asked)})


def _latest_holdings(history: Sequence[Message], situation: Situation) -> dict[str, Holding]:
    """The last reading or writing of each file, oldest first."""
    latest: dict[str, Holding] = {}
    for holding in holdings(history):
        path = shown(os.path.normpath(situation.absolute(holding.path)), situation.request.cwd)
        latest.pop(path, None)
        latest[path] = holding
    return dict(list(latest.items())[-MAX_HELD:])


def _version_held(holding: Holding, entry: Entry, last: _LastTurn) -> str:
    """The best evidence of what the file was then. With none it counts as unchanged, which is the old path."""
    if known := holding.version or last.versions.get((entry.path, holding.mark)):
        return known
    now = stamp(entry.size, entry.modified_ns)
    if holding.size not in (None, entry.size):
        return "another size"
    if holding.time is not None:
        return "older" if entry.modified_ns > holding.time * 1e9 else now
    return (last.stamps or {}).get(entry.path, now) if holding.how == "read" else now


def _changes(files: dict[str, Entry], stamps: dict[str, str], last: _LastTurn) -> list[Change]:
    if last.stamps is None:
        return []
    return [
        Change(path=path, kind="modified" if path in last.stamps else "new")
        for path, entry in files.items()
        if last.stamps.get(path) != stamps[path]
        # In a workspace that is seen only in part, an old file may merely have come into view.
        and (path in last.stamps or last.complete or entry.modified_ns > last.newest_ns)
    ]


def _earlier_request(message: Message, situation: Situation) -> Fact:
    text = text_of(message.get("content"))
    briefings = locate(text)
    words = situation.host.own_words(text[: briefings[0].start] if briefings else text)
    return Fact(kind="earlier_request", text=words.strip()[:MAX_EARLIER_CHARS], source="conversation")
