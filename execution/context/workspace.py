"""Evidence from the workspace: names, sizes and times, within a budget of time and size."""

import os
import stat
import time
from collections.abc import Iterable
from functools import lru_cache

from ...planner.evidence import Entry, Evidence
from ...planner.mentions import path_candidates
from ...policy.scope import is_within, shown
from ..read.walk import walk
from ..recent import Recent
from ..situation import Situation
from .names import NameIndex

MAX_NEAR = 400
MAX_NAMED = 200
MAX_VISITED = 2_000
MAX_INDEXES = 4
# The share of the deadline that looking around may take.
TIME_SHARE = 0.3


class WorkspaceSource:
    def __init__(self) -> None:
        self._indexes: Recent[NameIndex] = Recent(MAX_INDEXES)

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        stop_at = time.monotonic() + situation.settings.deadline_ms / 1000 * TIME_SHARE
        tops = _tops(situation)
        spellings = path_candidates(situation.request.text)
        named = look_up(spellings, situation)
        near, complete = _nearest(tops, situation, stop_at)
        if not complete:
            index = self._indexes.obtain((tops, situation.scope), lambda: NameIndex(tops, situation.scope))
            index.refresh(wait_s=stop_at - time.monotonic())
            named += look_up([path for spelling in spellings for path in index.find(spelling)][:MAX_NAMED], situation)
        entries = {entry.path: entry for entry in (*near, *named, *evidence.entries)}
        return evidence.model_copy(update={"entries": tuple(entries.values()), "complete": complete})


def look_up(paths: Iterable[str], situation: Situation) -> list[Entry]:
    """Entries for those paths that exist and that policy allows. Naming a file overrides .gitignore."""
    entries = []
    for path in paths:
        absolute = situation.absolute(path)
        if entry := _entry(absolute, situation.request.cwd):
            real, scope = os.path.realpath(absolute), situation.scope
            if entry.path != "." and not (scope.search_refusal if entry.kind == "folder" else scope.refusal)(real):
                entries.append(entry)
    return entries


def _tops(situation: Situation) -> tuple[str, ...]:
    """The session's directory, and each root that a walk from there would not reach."""
    cwd, scope = situation.request.cwd, situation.scope
    apart = [root for root in scope.roots if not is_within(root, cwd) or "/." in root[len(cwd.rstrip("/")) :]]
    return (*([] if scope.search_refusal(cwd) else [cwd]), *(root for root in apart if not is_within(cwd, root)))


def _nearest(tops: tuple[str, ...], situation: Situation, stop_at: float) -> tuple[list[Entry], bool]:
    """The shallowest entries, and whether they are all."""
    entries: list[Entry] = []
    complete = True
    for visited, node in enumerate(node for top in tops for node in walk(top, situation.scope)):
        if len(entries) == MAX_NEAR or visited == MAX_VISITED or time.monotonic() > stop_at:
            complete = False
            break
        if not node.ignored:
            entry = _entry(node.path, situation.request.cwd, follow_links=False)
            # A link counts only for what it leads to, if that is allowed.
            entries += [entry] if entry and entry.kind != "other" else look_up([node.path], situation)
    return sorted(entries, key=lambda entry: (entry.path.count("/"), entry.path)), complete


def _entry(absolute: str, cwd: str, follow_links: bool = True) -> Entry | None:
    try:
        status = os.stat(absolute, follow_symlinks=follow_links)
    except (OSError, ValueError):
        return None
    return _described(absolute, cwd, status.st_mode, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=MAX_INDEXES * MAX_NEAR)
def _described(absolute: str, cwd: str, mode: int, size: int, modified_ns: int) -> Entry:
    """Most entries are the same as on the last turn."""
    is_file = stat.S_ISREG(mode)
    return Entry(
        path=shown(os.path.normpath(absolute), cwd),
        kind="file" if is_file else "folder" if stat.S_ISDIR(mode) else "other",
        size=size if is_file else 0,
        modified_ns=modified_ns,
    )
