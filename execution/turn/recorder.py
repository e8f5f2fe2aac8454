"""Takes entries to the store, and from there to any other sink."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ..plugins.hookspecs import ReceiptSink
from ..receipts.entry import ReceiptEntry
from ..receipts.store import NeverOpened
from .background import MAX_WAITING, Background


class Recorder:
    def __init__(self, store: ReceiptSink) -> None:
        self._store = store
        self._others: Sequence[ReceiptSink] = ()
        self._copying: Background | None = None
        self._unstored: deque[ReceiptEntry] = deque(maxlen=MAX_WAITING)

    def copy_to(self, sinks: Sequence[ReceiptSink]) -> None:
        """These run on a thread of their own, so that none can delay or lose a receipt."""
        self._others = sinks
        self._copying = Background("planner-sinks") if sinks else None

    def record(self, entry: ReceiptEntry) -> None:
        """Raises unless the entry is now in the store."""
        if self._store(entry) and self._copying:
            for sink in self._others:
                self._copying.submit(partial(sink, entry))

    def record_or_keep(self, entries: Sequence[ReceiptEntry]) -> None:
        """What a full disk refuses is offered again with the next. For one thread only."""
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
