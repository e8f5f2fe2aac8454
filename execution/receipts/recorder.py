"""Takes entries to the store, and from there to any other sink."""

from collections.abc import Sequence
from functools import partial

from ..background import Background
from ..hookspecs import ReceiptSink
from .entry import Entry


class Recorder:
    def __init__(self, store: ReceiptSink) -> None:
        self._store = store
        self._others: Sequence[ReceiptSink] = ()
        self._copying: Background | None = None

    def copy_to(self, sinks: Sequence[ReceiptSink]) -> None:
        """These run on a thread of their own, so that none can delay or lose a receipt."""
        self._others = sinks
        self._copying = Background("planner-sinks") if sinks else None

    def record(self, entry: Entry) -> None:
        """Raises unless the entry is now in the store."""
        if self._store(entry) and self._copying:
            for sink in self._others:
                self._copying.submit(partial(sink, entry))

    def drain(self, seconds: float) -> None:
        if self._copying:
            self._copying.drain(seconds)

    def stop(self) -> None:
        if self._copying:
            self._copying.stop()
