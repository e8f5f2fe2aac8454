"""Evidence from the conversation: what it holds, what was asked before, and what has changed since.

What is held is read from the history on every turn, so it survives a resume and is forgotten with compression.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from ...planner.evidence import Change, Entry, Evidence, Fact, Held
from ...policy.authority.scope import shown
from ..sandbox.protocol import stamp
from ..storage.recent import Recent
from .briefings import locate
from .history import MAX_HELD, Holding
from .situation import Situation, anchor
from .workspace import look_up

MAX_CONVERSATIONS = 64
MAX_EARLIER_CHARS = 2_000
# No rule looks further back, so an age stops here and the record of an old read need not be made anew.
LONG_AGO = 10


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
        conversation, cwd, tilde = situation.conversation, situation.request.cwd, situation.request.home
        latest: dict[str, tuple[Holding, int]] = {}
        for spelling, holding in conversation.holdings.items():
            latest.pop(path := _placed(spelling, cwd, tilde), None)
            latest[path] = holding
        entries = {entry.path: entry for entry in evidence.entries}
        entries |= {entry.path: entry for entry in look_up([path for path in latest if path not in entries], situation)}
        latest = {path: found for path, found in latest.items() if path in entries and entries[path].kind == "file"}

        # Against a snapshot, all that was edited since would seem to have changed in the middle of the conversation.
        stale, changes = (
            (set(), []) if situation.snapshot is not None else self._compare(entries, latest, situation, evidence)
        )
        held = [
            _held(path, holding.how, holding.whole, path in stale, min(conversation.turns - turn + 1, LONG_AGO))
            for path, (holding, turn) in latest.items()
        ]
        facts = (*evidence.facts, *(_earlier_request(text, situation) for text in conversation.requests))
        found = {"entries": tuple(entries.values()), "held": tuple(held), "changes": tuple(changes)}
        return evidence.model_copy(update=found | {"facts": facts, "earlier_turns": conversation.turns})

    def _compare(
        self,
        entries: Mapping[str, Entry],
        latest: Mapping[str, tuple[Holding, int]],
        situation: Situation,
        evidence: Evidence,
    ) -> tuple[set[str], list[Change]]:
        """The held files that have changed since they were read, and what changed since the last turn."""
        request = situation.request
        last = self._last_turns.obtain((request.session, request.cwd), _LastTurn) if request.session else _LastTurn()
        files = {path: entry for path, entry in entries.items() if entry.kind == "file"}
        stamps = {path: stamp(entry.size, entry.changed_ns) for path, entry in files.items()}
        versions = {(path, held.mark): _version_held(held, files[path], last) for path, (held, _) in latest.items()}
        stale = {path for (path, _), version in versions.items() if version != stamps[path]}
        changes = [
            change for change in _changes(files, stamps, last) if change.path in stale or change.path not in latest
        ]
        last.stamps, last.complete, last.versions = stamps, evidence.complete, versions
        last.newest_ns = max((entry.modified_ns for entry in files.values()), default=0)
        return stale, changes


@lru_cache(maxsize=4 * MAX_HELD)
def _placed(spelling: str, cwd: str, tilde: str) -> str:
    return shown(os.path.normpath(anchor(spelling, cwd, tilde)), cwd)


@lru_cache(maxsize=4 * MAX_HELD)
def _held(path: str, how: Literal["read", "briefed", "written"], whole: bool, stale: bool, turns_ago: int) -> Held:
    return Held(path=path, how=how, whole=whole, stale=stale, turns_ago=turns_ago)


def _version_held(holding: Holding, entry: Entry, last: _LastTurn) -> str:
    """The file's version when it was read, by the best evidence. With none it counts as unchanged."""
    if known := holding.version or last.versions.get((entry.path, holding.mark)):
        return known
    now = stamp(entry.size, entry.changed_ns)
    if holding.size not in (None, entry.size):
        return "another size"
    if holding.time is not None:
        return "older" if entry.changed_ns > holding.time * 1e9 else now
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


def _earlier_request(text: str, situation: Situation) -> Fact:
    briefings = locate(text)
    words = situation.host.own_words(text[: briefings[0].start] if briefings else text)
    return Fact(kind="earlier_request", text=words.strip()[:MAX_EARLIER_CHARS], source="conversation")
