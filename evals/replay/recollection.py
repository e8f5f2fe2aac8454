"""Evidence from the conversation, kept up turn by turn, so that its thousandth turn costs no more than its tenth."""

from collections import deque
from functools import lru_cache
from typing import Literal

from ...execution.evidence.conversation import MAX_EARLIER_CHARS, MAX_EARLIER_REQUESTS, MAX_HELD
from ...execution.evidence.history import Holding
from ...execution.evidence.workspace import look_up
from ...execution.turn.situation import Situation
from ...planner.evidence import Entry, Evidence, Fact, Held
from .history import PastTurn

# No rule looks further back, so an age stops here and the evidence of an old read need not be made anew.
LONG_AGO = 10


class Recollection:
    """Stands in for the live source, which reads the whole history on every turn.

    Nothing is ever stale here. Against today's files, all that was edited since would seem to have changed in the
    middle of the conversation.
    """

    def __init__(self) -> None:
        self._requests: deque[Fact] = deque(maxlen=MAX_EARLIER_REQUESTS)
        self._unplaced: deque[Holding] = deque(maxlen=MAX_HELD)
        self._held: dict[str, tuple[Entry, Holding]] = {}
        self._turns = 0

    def forget(self) -> None:
        for kept in (self._requests, self._unplaced, self._held):
            kept.clear()
        self._turns = 0

    def add(self, turn: PastTurn) -> None:
        self._turns += 1
        self._requests.append(
            Fact(kind="earlier_request", text=turn.request[:MAX_EARLIER_CHARS], source="conversation")
        )
        files = [item for item in turn.briefed if item.capability == "read_file"]
        self._unplaced += [Holding(item.path, "briefed", item.whole, self._turns, "") for item in files if item.path]
        self._unplaced += [holding._replace(turn=self._turns) for holding in turn.holdings]

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        while self._unplaced:
            holding = self._unplaced.popleft()
            for entry in look_up([holding.path], situation):
                self._held.pop(entry.path, None)
                if entry.kind == "file":
                    self._held[entry.path] = entry, holding
        for path in list(self._held)[:-MAX_HELD]:
            del self._held[path]
        listed = {entry.path for entry in evidence.entries}
        found = {
            "entries": (*evidence.entries, *(entry for entry, _ in self._held.values() if entry.path not in listed)),
            "held": tuple(
                _held(path, holding.how, holding.whole, min(self._turns - holding.turn + 1, LONG_AGO))
                for path, (_, holding) in self._held.items()
            ),
            "facts": (*evidence.facts, *self._requests),
        }
        return evidence.model_copy(update=found | {"earlier_turns": self._turns})


@lru_cache(maxsize=2 * MAX_HELD)
def _held(path: str, how: Literal["read", "briefed", "written"], whole: bool, turns_ago: int) -> Held:
    return Held(path=path, how=how, whole=whole, turns_ago=turns_ago)
