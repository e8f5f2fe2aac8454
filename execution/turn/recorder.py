"""Takes a receipt's entries to the store and the other sinks, off the turn's thread where it can."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..plugins.hookspecs import ReceiptSink
from ..receipts.entry import ReceiptEntry
from ..receipts.store import NeverOpened

MAX_WAITING = 2_000
log = logging.getLogger("hermes_planner")


class Background:
    """A thread that does jobs in order. A ThreadPoolExecutor is joined at exit, so a hung job would hold Hermes."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._unstarted = [threading.Thread(target=self._work, name=name, daemon=True)]

    def start(self) -> None:
        """Starts the thread. The first job does this too, so a pipeline that only plans has none."""
        with suppress(IndexError):
            self._unstarted.pop().start()

    def submit(self, job: Callable[[], object]) -> None:
        self.start()
        if self._jobs.qsize() < MAX_WAITING:
            self._jobs.put(job)
        else:
            log.warning("planner: too much work is waiting, so a receipt is lost")

    def drain(self, seconds: float) -> bool:
        """Wait until what was submitted so far is done."""
        done = threading.Event()
        self.submit(done.set)
        return done.wait(seconds)

    def stop(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except BaseException as error:
                log.warning("planner: %s: %s", type(error).__name__, error)


class Recorder:
    def __init__(self, store: ReceiptSink) -> None:
        self._store = store
        self._others: Sequence[ReceiptSink] = ()
        self._copying: Background | None = None
        self._unstored: deque[ReceiptEntry] = deque(maxlen=MAX_WAITING)

    def copy_to(self, sinks: Sequence[ReceiptSink]) -> None:
        """Adds the other sinks. They run on a thread of their own, so that none can delay or lose a receipt."""
        self._others = sinks
        self._copying = Background("planner-sinks") if sinks else None

    def record(self, entry: ReceiptEntry) -> None:
        """Stores an entry, or raises."""
        if self._store(entry) and self._copying:
            for sink in self._others:
                self._copying.submit(partial(sink, entry))

    def record_or_keep(self, entries: Sequence[ReceiptEntry]) -> None:
        """Stores entries, and keeps for the next call what a full disk refuses. For one thread only."""
        self._unstored += entries
        while self._unstored:
            with suppress(NeverOpened):
                self.record(self._unstored[0])
            self._unstored.popleft()

    def drain(self, seconds: float) -> None:
        if self._copying:
            self._copying.drain(seconds)

    def stop(self) -> None:
        if self._copying:
            self._copying.stop()
