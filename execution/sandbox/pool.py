"""Starts a worker for each grant that a turn needs, and keeps the last one warm."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from .process import NotReady, Worker

MAX_WORKERS = 6
IDLE_S = 600.0


class WorkerPool:
    def __init__(self, idle_s: float = IDLE_S, kept: int = 1) -> None:
        """`kept` workers stay between turns. Each takes about 12 MB, and starting one about a tenth of a second."""
        self._idle_s, self._kept, self._turns = idle_s, kept, 0
        self._lock = threading.Lock()
        self._workers: OrderedDict[object, Worker] = OrderedDict()
        self._spare: Worker | None = None

    def warm(self, functions: Mapping[str, str]) -> None:
        """Start a worker before its roots are known, so that the first turn need not wait for Python to load."""
        with self._lock:
            if not (self._spare and self._spare.is_usable()):
                if self._spare:
                    self._spare.stop()
                self._spare = Worker(functions, self._idle_s)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Around a turn's reads. Once no turn is reading, only the workers that were used last stay."""
        with self._lock:
            self._turns += 1
        try:
            yield
        finally:
            with self._lock:
                self._turns -= 1
                while not self._turns and len(self._workers) > self._kept:
                    self._workers.popitem(last=False)[1].stop()

    def start(
        self, functions: Mapping[str, str], sources: Sequence[str], must_confine: bool, program: str | None
    ) -> Worker:
        """The worker for a grant. A turn that needs several starts them all first, so that they load side by side."""
        return self._worker_for((_identities([*sources, program or ""]), must_confine, tuple(functions)), functions)

    def run(
        self,
        functions: Mapping[str, str],
        sources: Sequence[str],
        must_confine: bool,
        wave: Mapping[str, Any],
        give_up_at: float,
        descriptors: Sequence[int] = (),
        program: str | None = None,
    ) -> list[dict[str, Any]]:
        """`functions` are the readers that the worker loads; `sources`, what the kernel lets it read."""
        worker = self.start(functions, sources, must_confine, program)
        if not worker.in_use.acquire(timeout=max(0.8 * (give_up_at - time.monotonic()), 0)):
            raise NotReady("the read worker was busy with another turn")
        try:
            worker.confine({"sources": sources, "must_confine": must_confine, "program": program}, give_up_at)
            # Half of the time is kept for later waves and the briefing.
            seconds = (give_up_at - time.monotonic()) / 2
            if seconds <= 0:  # Asking would time out, and end a worker that other turns share.
                raise NotReady("no time was left to read")
            results: list[dict[str, Any]] = worker.ask({**wave, "seconds": seconds}, give_up_at, descriptors)["results"]
            return results
        finally:
            worker.in_use.release()

    def close(self) -> None:
        with self._lock:
            for worker in filter(None, [self._spare, *self._workers.values()]):
                worker.stop()
            self._workers.clear()
            self._spare = None

    def _worker_for(self, grant: object, functions: Mapping[str, str]) -> Worker:
        with self._lock:
            for key, worker in list(self._workers.items()):
                if not worker.is_usable():
                    self._workers.pop(key).stop()
            if grant not in self._workers:
                self._make_room()
                spare, self._spare = self._spare, None
                if spare and not (spare.is_usable() and functions.items() <= spare.functions.items()):
                    spare.stop()
                    spare = None
                self._workers[grant] = spare or Worker(functions, self._idle_s)
            self._workers.move_to_end(grant)
            return self._workers[grant]

    def _make_room(self) -> None:
        if len(self._workers) < MAX_WORKERS:
            return
        idle = [key for key, worker in self._workers.items() if not worker.in_use.locked()]
        if not idle:
            raise NotReady(f"all {MAX_WORKERS} read workers are busy")
        self._workers.pop(idle[0]).stop()


def _identities(sources: Sequence[str]) -> frozenset[tuple[str, int, int]]:
    """Landlock grants an inode, so a path that was replaced needs a new worker."""
    found = set()
    for path in sources:
        with suppress(OSError):
            status = os.stat(path)
            found.add((path, status.st_dev, status.st_ino))
    return frozenset(found)
