"""Has the gate decide on the calls of one response in the order in which the model made them.

Later releases start a parallel batch's tools in that order, inside our middleware. If the second call took the
workspace's lock first, it would wait for the first call to start, and that one for the lock.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_ARRIVAL_WAIT_S = 1
_MAX_TURNS = 256


class _Progress(NamedTuple):
    arrived: threading.Event
    decided: threading.Event


class BatchOrder:
    def __init__(self) -> None:
        self._by_turn: dict[str, dict[str, _Progress]] = {}
        """The calls of each turn's latest response, in order."""

    def note_response(self, turn_id: str = "", assistant_message: Any = None, **_: Any) -> None:
        call_ids = [call.id for call in getattr(assistant_message, "tool_calls", None) or ()]
        self._by_turn.pop(turn_id, None)
        for oldest in list(self._by_turn)[:-_MAX_TURNS]:
            self._by_turn.pop(oldest, None)
        if call_ids[1:]:
            self._by_turn[turn_id] = {id: _Progress(threading.Event(), threading.Event()) for id in call_ids}

    @contextmanager
    def arriving(self, turn_id: str, call_id: str) -> Iterator[None]:
        if own := self._by_turn.get(turn_id, {}).get(call_id):
            own.arrived.set()
        try:
            yield
        finally:
            if own:
                own.decided.set()

    def mark_decided(self, turn_id: str, call_id: str) -> None:
        """Lets the next call go on while this one runs."""
        if own := self._by_turn.get(turn_id, {}).get(call_id):
            own.decided.set()

    def wait_for_earlier(self, turn_id: str, call_id: str) -> None:
        calls = self._by_turn.get(turn_id, {})
        for id, earlier in calls.items() if call_id in calls else ():
            if id == call_id:
                return
            if earlier.arrived.wait(_ARRIVAL_WAIT_S):
                earlier.decided.wait()
            else:  # It was refused before it came to the middleware.
                earlier.decided.set()
                earlier.arrived.set()
