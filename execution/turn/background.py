"""A thread that does jobs in order, so that a turn need not."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

MAX_WAITING = 2_000
log = logging.getLogger("hermes_planner")


class Background:
    """Not a ThreadPoolExecutor: that is joined at exit, so one hung job would keep Hermes from ending."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._unstarted = [threading.Thread(target=self._work, name=name, daemon=True)]

    def start(self) -> None:
        """The first job does this too, so a pipeline that only plans has no thread."""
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
