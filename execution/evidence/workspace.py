"""Evidence from the workspace: names, sizes and times, within a budget of time and size."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache, partial
from itertools import chain, islice

from ...planner.evidence import Entry, Evidence
from ...planner.language.mentions import path_candidates
from ...planner.prefetch.workspace import fold
from ...policy.authority.scope import Scope, is_within, shown
from ..files.walk import GENERATED, Node, walk
from ..storage.recent import Recent
from .names import NameIndex
from .situation import Situation, day_of

MAX_NEAR = 400
MAX_VISITED = 2_000
MAX_NAMED = 200
MAX_INDEXES = 4
# The share of the deadline that looking around may take.
TIME_SHARE = 0.3


class WorkspaceSource:
    def __init__(self) -> None:
        self._indexes: Recent[NameIndex] = Recent(MAX_INDEXES)

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        seconds = situation.settings.deadline_ms / 1000 * TIME_SHARE
        stop_at, tops, scope = time.monotonic() + seconds, _tops(situation), situation.scope
        spellings, today = path_candidates(situation.request.text), day_of(situation.host.timezone)
        named = look_up(spellings, situation)
        exact = {_name(entry.path) for entry in named}
        near, complete, ignored = situation.look("near", lambda: _look_around(tops, situation, stop_at))
        if not complete:
            index = self._indexes.obtain((tops, scope), lambda: NameIndex(tops, scope))
            index.refresh(wait_s=stop_at - time.monotonic())
            daily = [(today - timedelta(days)).isoformat() for days in (0, 1)]
            named += look_up(
                [path for spelling in (*spellings, *daily) for path in index.find(spelling)][:MAX_NAMED], situation
            )
        # A path that exists as it is spelled is the one meant. Any other name may have an ignored namesake.
        names = {name for name in map(_name, spellings) if "." in name} - exact
        if names and ignored:
            hidden = situation.look(("ignored", *sorted(names)), lambda: list(_among(ignored, names, scope, stop_at)))
            named += look_up(hidden, situation)
        entries = {entry.path: entry for entry in (*near, *named, *evidence.entries)}
        return evidence.model_copy(update={"entries": tuple(entries.values()), "complete": complete, "today": today})


def _look_around(tops: Sequence[str], situation: Situation, stop_at: float) -> tuple[list[Entry], bool, list[Node]]:
    """The shallowest entries, whether they are all, and what git ignores among them."""
    near, ignored, complete = list[Entry](), list[Node](), True
    for visited, node in enumerate(node for top in tops for node in walk(top, situation.scope)):
        if not (complete := len(near) < MAX_NEAR and visited < MAX_VISITED and time.monotonic() < stop_at):
            break
        if node.ignored:
            ignored += [node] * (node.name not in GENERATED)
        elif (entry := _entry(node.path, situation.request.cwd, os.lstat)) and entry.kind != "other":
            near.append(entry)
        else:  # A link counts only for what it leads to, if that is allowed.
            near += look_up([node.path], situation)
    return sorted(near, key=lambda entry: (entry.path.count("/"), entry.path)), complete, ignored


def look_up(paths: Iterable[str], situation: Situation) -> list[Entry]:
    """Entries for those paths that exist and that policy allows. Naming a file overrides .gitignore."""
    found = (situation.look(("entry", path), partial(_allowed_entry, path, situation)) for path in paths)
    return [entry for entry in found if entry]


def _allowed_entry(path: str, situation: Situation) -> Entry | None:
    absolute, scope = situation.absolute(path), situation.scope
    if not (entry := _entry(absolute, situation.request.cwd)) or entry.path == ".":
        return None
    refusal = scope.search_refusal if entry.kind == "folder" else scope.refusal
    return None if refusal(os.path.realpath(absolute)) else entry


def _among(ignored: Sequence[Node], wanted: set[str], scope: Scope, stop_at: float) -> Iterator[str]:
    """Finds the wanted names among what git ignores, since a log usually lies there."""
    inside = (islice(walk(node.path, scope), MAX_NEAR) for node in ignored if node.is_folder)
    for node in chain(ignored, chain.from_iterable(inside)):
        if time.monotonic() > stop_at:
            return
        if not node.is_folder and fold(node.name) in wanted:
            yield node.path


def _name(path: str) -> str:
    return fold(path.rpartition("/")[2])


def _tops(situation: Situation) -> tuple[str, ...]:
    """The session's directory, and each root that a walk from there would not reach."""
    cwd, scope = situation.request.cwd, situation.scope
    apart = [root for root in scope.roots if not is_within(root, cwd) or "/." in root[len(cwd.rstrip("/")) :]]
    return (*([] if scope.search_refusal(cwd) else [cwd]), *(root for root in apart if not is_within(cwd, root)))


def _entry(absolute: str, cwd: str, look: Callable[[str], os.stat_result] = os.stat) -> Entry | None:
    try:
        status = look(absolute)
    except (OSError, ValueError):
        return None
    return _described(absolute, cwd, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=MAX_INDEXES * MAX_NEAR)
def _described(absolute: str, cwd: str, mode: int, size: int, modified_ns: int, changed_ns: int) -> Entry:
    """Makes an entry. It is cached, since most are the same as on the last turn."""
    is_file = stat.S_ISREG(mode)
    return Entry(
        path=shown(os.path.normpath(absolute), cwd),
        kind="file" if is_file else "folder" if stat.S_ISDIR(mode) else "other",
        size=size if is_file else 0,
        modified_ns=modified_ns,
        changed_ns=changed_ns,
    )
