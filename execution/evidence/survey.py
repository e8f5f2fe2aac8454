"""The shallowest names of a workspace, walked again once they are old, or a folder or a .gitignore has changed."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...policy.authority.scope import Scope
from ..files.walk import GENERATED, Node, walk

MAX_NEAR = 400
MAX_VISITED = 2_000
# Some file systems keep time in steps this long, and a second change within one step leaves no trace.
_COARSEST_STEP_NS = 2 * 10**9
# A folder can fail to open for a moment, and a mounted cloud drive may keep no times for its folders.
MAX_AGE_S = 300


class Listing(NamedTuple):
    paths: Sequence[str] = ()
    complete: bool = False
    ignored: Sequence[Node] = ()
    rests_on: dict[str, int | None] | None = None
    """The time of change of each folder and .gitignore that decided it. None if it cannot be used again."""

    def still_holds(self) -> bool:
        return self.rests_on is not None and _change_times(self.rests_on) == self.rests_on


class Survey:
    def __init__(self, tops: Sequence[str], scope: Scope) -> None:
        self._tops, self._scope = tops, scope
        self._last, self._walked_at = Listing(), 0.0

    def listing(self, stop_at: float) -> Listing:
        listing, now = self._last, time.monotonic()
        if now > stop_at:
            return Listing()
        if now - self._walked_at > MAX_AGE_S or not listing.still_holds():
            listing = self._walk(stop_at)
            self._last, self._walked_at = listing, now
        return listing

    def _walk(self, stop_at: float) -> Listing:
        settled_by, paths, complete = time.time_ns() - _COARSEST_STEP_NS, list[str](), True
        deciding: list[str] = []
        ignored: list[Node] = []
        nodes = (node for top in self._tops for node in walk(top, self._scope, consulted=deciding.append))
        for visited, node in enumerate(nodes):
            if time.monotonic() > stop_at:
                return Listing(paths)
            if len(paths) == MAX_NEAR or visited == MAX_VISITED:
                complete = False
                break
            if not node.ignored:
                paths.append(node.path)
            elif node.name not in GENERATED:
                ignored.append(node)
        times = _change_times(deciding)
        is_settled = all((at or 0) < settled_by for at in times.values())
        return Listing(paths, complete, ignored, times if is_settled else None)


def _change_times(paths: Iterable[str]) -> dict[str, int | None]:
    """Not the time of modification, which tools that copy or sync put back."""
    times: dict[str, int | None] = {}
    for path in paths:
        try:
            times[path] = os.lstat(path).st_ctime_ns
        except OSError:
            times[path] = None
    return times
