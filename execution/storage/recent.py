"""A small cache, which keeps the state between turns bounded however long the process lives."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A thread-safe map that forgets the least recently used key."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Value | None:
        return self._values.get(key)

    def obtain(self, key: Hashable, create: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._values:
                self._values[key] = create()
            self._values.move_to_end(key)
            if len(self._values) > self._capacity:
                self._values.popitem(last=False)
            return self._values[key]
