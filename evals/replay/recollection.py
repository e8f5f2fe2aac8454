"""A short stand-in for a long conversation, so that planning its thousandth turn costs no more than its tenth."""

import json
from collections import defaultdict, deque

from ...execution.situation import Message
from .history import PastTurn

MAX_TURNS = 12
MAX_FILES = 50
MAX_REQUEST_CHARS = 2_000


class Recollection:
    """The last requests, and the files last held.

    It leaves out sizes, times and versions. Against today's files they would make every file that was edited since
    look as if it had changed in the middle of the conversation.
    """

    def __init__(self) -> None:
        self._requests: deque[tuple[int, str]] = deque(maxlen=MAX_TURNS)
        self._files: dict[str, tuple[int, list[Message]]] = {}
        self._turns = 0

    def add(self, turn: PastTurn) -> None:
        self._turns += 1
        self._requests.append((self._turns, turn.request[:MAX_REQUEST_CHARS]))
        held = [(item.path, "read", item.whole) for item in turn.briefed if item.capability == "read_file"]
        for path, how, whole in (*held, *((holding.path, holding.how, holding.whole) for holding in turn.holdings)):
            if path:
                self._files.pop(path, None)
                self._files[path] = (self._turns, _exchange(path, how == "written", whole))
        for path in list(self._files)[:-MAX_FILES]:
            del self._files[path]

    def messages(self) -> list[Message]:
        oldest = self._requests[0][0] if self._requests else 0
        exchanges: dict[int, list[Message]] = defaultdict(list)
        for number, exchange in self._files.values():
            exchanges[max(number, oldest)] += exchange
        return [m for number, text in self._requests for m in ({"role": "user", "content": text}, *exchanges[number])]


def _exchange(path: str, written: bool, whole: bool) -> list[Message]:
    tool = "read_file" if not written else "write_file" if whole else "patch"
    return [
        {"role": "assistant", "tool_calls": [{"id": "0", "function": {"name": tool, "arguments": {"path": path}}}]},
        {"role": "tool", "tool_call_id": "0", "content": json.dumps({"content": "", "truncated": not whole})},
    ]
