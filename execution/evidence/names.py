"""Finds a file by its bare name in a workspace too large to look through on every turn."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ...planner.prefetch.workspace import fold
from ...policy.authority.scope import Scope
from ..files.walk import GENERATED, Node, walk

MAX_INDEXED = 300_000
MAX_HITS = 8
MIN_REFRESH_S = 30
_BUCKETS = 1024


def _stem(folded: str) -> str:
    return folded.rpartition(".")[0] or folded


class _Names:
    """File names by their stems. Packed into bytes, 200,000 take 7 MB, a seventh of what a dict needs."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._folders: list[str] = []
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)
        for node in nodes:
            # What git ignores answers only to its full name.
            folder, stem = node.path[: -len(node.name)], fold(node.name) if node.ignored else _stem(fold(node.name))
            if not self._folders or self._folders[-1] != folder:
                self._folders.append(folder)
            self._buckets[hash(stem) % _BUCKETS] += f"\0{stem}/{len(self._folders) - 1}/{node.name}\0".encode()

    def with_stem(self, stem: str) -> Iterator[tuple[str, str]]:
        bucket, key = self._buckets.get(hash(stem) % _BUCKETS, b""), f"\0{stem}/".encode(errors="replace")
        end = 0
        while (start := bucket.find(key, end)) >= 0:
            end = bucket.index(0, start + 1)
            folder, name = bucket[start + len(key) : end].decode().split("/")
            yield self._folders[int(folder)], name


class NameIndex:
    """All the names of a workspace. It is built off the turn's thread, and again when a turn finds it old."""

    def __init__(self, tops: Sequence[str], scope: Scope) -> None:
        self._tops, self._scope = tops, scope
        self._names = _Names(())
        self._built = threading.Event()
        self._building = threading.Lock()
        self._fresh_until = 0.0

    def refresh(self, wait_s: float) -> None:
        """Starts a new build if the index is old. It waits only for the very first one."""
        if time.monotonic() > self._fresh_until and self._building.acquire(blocking=False):
            threading.Thread(target=self._build, name="planner-index", daemon=True).start()
        self._built.wait(wait_s)

    def find(self, spelling: str) -> list[str]:
        """Paths that end with this name or relative path, or have it as their stem, in any case or Unicode form."""
        folder, _, name = fold(spelling).rstrip("/").rpartition("/")
        ending = f"/{folder.removeprefix('./')}/" if folder else "/"
        hits = (
            parent + found
            for stem in dict.fromkeys([_stem(name), name])
            for parent, found in islice(self._names.with_stem(stem), 2000)
            if (stem == name or fold(found) == name) and fold(parent).endswith(ending)
        )
        return list(islice(hits, MAX_HITS))

    def _build(self) -> None:
        started = time.monotonic()
        try:
            nodes = (node for top in self._tops for node in walk(top, self._scope) if node.name not in GENERATED)
            self._names = _Names(islice(nodes, MAX_INDEXED))
        finally:
            # However large the workspace, indexing takes at most 2% of one core.
            self._fresh_until = time.monotonic() + max(MIN_REFRESH_S, 50 * (time.monotonic() - started))
            self._built.set()
            self._building.release()
