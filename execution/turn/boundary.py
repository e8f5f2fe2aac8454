"""A turn's deadline, the one place where its failures are caught, and the circuit breaker that counts them."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from ...planner.errors import PlanError, PlannerError, RequestError
from ..receipts.store import StoreError
from ..sandbox.process import Late, NotReady, WorkerError
from ..storage.toml_files import ConfigError

FAILURES_TO_OPEN = 3
OPEN_S = 60.0
# Python cannot end a thread, so one that hangs is left behind. They must not pile up.
MAX_STUCK = 8
_RECHECK_S = 0.02

Cause = Literal[
    "deadline", "config", "request", "plan", "worker", "busy", "receipts", "error", "resting", "interrupted"
]
BREAKER_OPEN: Cause = "resting"
"""As stored receipts spell it."""
_CAUSES: dict[type[PlannerError], Cause] = {
    ConfigError: "config",
    RequestError: "request",
    PlanError: "plan",
    WorkerError: "worker",
    Late: "worker",
    NotReady: "busy",
    StoreError: "receipts",
}
Result = TypeVar("Result")


@dataclass
class Deadline:
    seconds: float
    """It can change on the way, since the config is read within the deadline too."""
    started: float = field(default_factory=time.monotonic)
    is_with_a_guard: bool = False
    """Whether one of the agent's guards is being asked just now, so that a late turn can say who kept it."""

    @property
    def at(self) -> float:
        """When the time is up, on the monotonic clock."""
        return self.started + self.seconds

    @property
    def left(self) -> float:
        return self.at - time.monotonic()


class Fault(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Boundary:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures = 0
        self._open_until = 0.0
        self._stuck: list[threading.Thread] = []

    def run(self, work: Callable[[], Result], deadline: Deadline, context: contextvars.Context) -> Result:
        """Runs the work within the deadline, and returns its result. Any failure is raised as a `Fault`."""
        self._stuck = [thread for thread in self._stuck if thread.is_alive()]
        if self._clock() < self._open_until or len(self._stuck) >= MAX_STUCK:
            raise Fault(BREAKER_OPEN, "the circuit breaker is open after repeated failures")
        try:
            result = self._within_deadline(work, deadline, context)
        except Fault as fault:
            # An open breaker would mend none of these, and would punish every other conversation.
            if fault.cause not in ("request", "config", "busy"):
                self._failures += 1
                if self._failures >= FAILURES_TO_OPEN:
                    self._open_until = self._clock() + OPEN_S
            raise
        self._failures = 0
        return result

    def _within_deadline(self, work: Callable[[], Result], deadline: Deadline, context: contextvars.Context) -> Result:
        outcome: Future[Result] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(context.run(work))
            except BaseException as error:
                outcome.set_exception(_as_fault(error))

        thread = threading.Thread(target=attempt, name="planner-turn", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            raise _as_fault(error) from error
        while not wait([outcome], min(deadline.left, _RECHECK_S)).done:
            if deadline.left <= 0:
                self._stuck.append(thread)
                kept_by = " while one of the agent's guards was being asked" * deadline.is_with_a_guard
                raise Fault("deadline", f"the deadline passed{kept_by}")
        return outcome.result()


def _as_fault(error: BaseException) -> Fault:
    if isinstance(error, PlannerError):
        return Fault(_CAUSES.get(type(error), "error"), str(error))
    return Fault("error", f"{type(error).__name__}: {error}"[:300])
