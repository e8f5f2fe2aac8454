"""The parent's side of the model's worker. It waits only as long as it is told, and then has no answer."""

import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from ....planner.errors import PlannerError
from ....policy.authority.scope import Scope
from ...sandbox.pool import WorkerPool
from ..vault import Vault
from .files import MANIFEST, model_folder, stamp_of, vectors_folder
from .fusion import NearNote

_FUNCTIONS = {name: f"hermes_planner.execution.notes.meaning.worker:{name}" for name in ("nearest_notes", "likeness")}
# Loading takes longer than a turn may, so a worker that left between two messages would serve hardly any.
IDLE_S = 7 * 24 * 3600.0
STUCK_S = 60.0
RETRY_AFTER_FAILURE_S = 60.0
MAX_WAITING = 8
# Few enough that a turn's question gets in between.
_NEW_TEXTS_AT_ONCE = 8


class Nearest(NamedTuple):
    notes: list[NearNote]
    """Closest first, and none that is excluded."""
    own_life: float
    """Above 0, the text is more like a question about the user's own life than like any other."""


class Embedder:
    """One for each notes folder. A late worker is left to finish, so that it is warm for the next turn."""

    def __init__(self) -> None:
        self._pool = WorkerPool(IDLE_S)
        self._in_use, self._waiting = threading.Lock(), threading.Semaphore(MAX_WAITING)
        self._filling = threading.Semaphore(2)
        self._files, self._not_before, self._is_closed = ("", 0), 0.0, False

    def nearest(self, vault: Vault, text: str, must_confine: bool, seconds: float) -> Nearest | None:
        found = self._within(seconds, lambda: self._ask(vault, must_confine, "nearest_notes", text=text))
        if found is None:
            return None
        return Nearest([NearNote(*note) for note in found["notes"] if vault.allows(note[0])], found["own_life"])

    def likeness(
        self, vault: Vault, text: str, others: Sequence[str], must_confine: bool, seconds: float
    ) -> list[float] | None:
        """The closeness of a text to each of the others, which the worker embeds once and remembers."""
        arguments = {"text": text, "others": others, "most_new": _NEW_TEXTS_AT_ONCE}

        def in_steps() -> Any:
            if not self._filling.acquire(blocking=False):
                return None
            try:
                while (scores := self._ask(vault, must_confine, "likeness", **arguments)) is None:
                    time.sleep(0.001)  # Lets a waiting turn take the lock.
                return scores
            finally:
                self._filling.release()

        scores: list[float] | None = self._within(seconds, in_steps)
        return scores

    def close(self) -> None:
        """For good: a question that is still waiting starts no new worker."""
        self._is_closed = True
        self._pool.close()

    def _within(self, seconds: float, work: Callable[[], Any]) -> Any:
        if not self._waiting.acquire(blocking=False):
            return None
        answer: Future[Any] = Future()

        def run() -> None:
            result = None
            try:
                with suppress(PlannerError, OSError):
                    result = work()
            finally:
                self._waiting.release()
                answer.set_result(result)

        threading.Thread(target=run, name="planner-meaning", daemon=True).start()
        with suppress(TimeoutError):
            return answer.result(max(seconds, 0))
        return None

    def _ask(self, vault: Vault, must_confine: bool, function: str, **arguments: Any) -> Any:
        tasks: list[object] = [(function, arguments, {}, False)]
        wave = {"scope": vars(Scope()), "cwd": "/", "session": "", "max_chars": 0, "tasks": tasks}
        with self._in_use:
            # The kernel grants a folder's inode, and a worker for one that is gone would keep its memory.
            files = (stamp_of(f"{model_folder(vault)}/{MANIFEST}"), os.stat(vectors_folder(vault)).st_ino)
            if files != self._files:
                self._pool.close()
                self._files, self._not_before = files, 0.0
            if not files[0] or self._is_closed or time.monotonic() < self._not_before:
                raise PlannerError("the model is not there, or has just failed")
            sources = (model_folder(vault), vectors_folder(vault))
            try:
                (result,) = self._pool.run(_FUNCTIONS, sources, must_confine, wave, time.monotonic() + STUCK_S)
                if "finding" not in result:
                    raise PlannerError(f"the model failed: {result}")
            except (PlannerError, OSError):
                self._pool.close()
                self._not_before = time.monotonic() + RETRY_AFTER_FAILURE_S
                raise
            if self._is_closed:  # While its worker was being started.
                self._pool.close()
        return json.loads(result["finding"]["passages"][0][0])


_embedders: dict[str, Embedder] = {}


def embedder_of(vault: Vault) -> Embedder | None:
    """None unless `brain index --semantic` has prepared a model."""
    if stamp_of(f"{model_folder(vault)}/{MANIFEST}"):
        return _embedders.get(vault.index_folder) or _embedders.setdefault(vault.index_folder, Embedder())
    close_embedder(vault.index_folder)
    return None


def close_embedder(index_folder: str) -> None:
    if embedder := _embedders.pop(index_folder, None):
        embedder.close()
