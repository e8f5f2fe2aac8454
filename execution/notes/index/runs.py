"""Starts the two processes that keep the index and the vectors fresh, and knows when each is due.

They are started by name, so nothing here can write the index.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ....planner.errors import PlannerError
from ... import processes
from ...launch import bare_command, bare_environment
from ...storage.home import make_private
from ..meaning.files import Manifest, vectors_state
from ..vault import LastRun, Vault, stamp_of

# Looking for changes takes at most a twentieth of one core.
_INTERVAL_FACTOR = 20
_MIN_INTERVAL_S = 1.0
_RETRY_AFTER_FAILURE_S = 30.0
_RETRY_EMBEDDING_S = 600.0
_START_UP_S = 0.25
_INDEXER = "hermes_planner.execution.notes.index.indexer:main"
_EMBEDDING = "hermes_planner.execution.notes.meaning.embedding:main"

OnEvent = Callable[[Mapping[str, int]], object]
"""Hears `waiting` while another indexer runs, and then `done` and `total`."""


class Refresher:
    """Keeps one vault's index fresh in the background. The indexer outlives a one-shot Hermes."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._lock, self._embedding, self._idle = threading.Lock(), threading.Lock(), threading.Event()
        self._idle.set()
        self._not_before = self._no_embedding_before = 0.0

    def start_if_due(self, must_confine: bool) -> None:
        """Starts the indexer if it is due. If that fails, the index that there is may still serve."""
        with self._lock, suppress(OSError):
            if self._idle.is_set() and time.monotonic() >= self._not_before and is_due(self._vault):
                indexer = _start(_INDEXER, self._vault, must_confine, None)
                self._idle.clear()
                threading.Thread(
                    target=self._follow, args=[indexer, must_confine], name="planner-indexer", daemon=True
                ).start()

    def wait_if_worthwhile(self, seconds: float) -> None:
        """Waits for the indexer if it is likely to end in time, or if there is no index to fall back on."""
        last = LastRun.load(self._vault)
        if not os.path.exists(self._vault.index_file) or _START_UP_S + 2 * (last.scan_s if last else 0) < seconds:
            self._idle.wait(seconds)

    def _follow(self, indexer: processes.Child, must_confine: bool) -> None:
        """Waits for the indexer, and then has the new notes embedded."""
        if indexer.wait():
            self._not_before = time.monotonic() + _RETRY_AFTER_FAILURE_S
        self._idle.set()
        if not indexer.returncode and self._embedding.acquire(blocking=False):
            with suppress(OSError):
                is_due = time.monotonic() >= self._no_embedding_before and vectors_are_due(self._vault)
                if is_due and _start(_EMBEDDING, self._vault, must_confine, None, wait=False).wait():
                    self._no_embedding_before = time.monotonic() + _RETRY_EMBEDDING_S
            self._embedding.release()


refresher_of = lru_cache(maxsize=16)(Refresher)


def is_due(vault: Vault, eager: bool = False) -> bool:
    """Whether the indexer should run. For a person who is waiting anyway (`eager`), any quick or failed run is due."""
    if not (last := LastRun.load(vault)) or (eager and last.scan_s < _START_UP_S):
        return True
    interval = _RETRY_AFTER_FAILURE_S if last.error else max(_MIN_INTERVAL_S, _INTERVAL_FACTOR * last.scan_s)
    # A reader cannot undo the half-done transaction of an indexer that was killed.
    needs_repair = not os.path.exists(vault.index_file) or os.path.exists(f"{vault.index_file}-journal")
    return not 0 <= time.time() - last.time < interval or (needs_repair and not last.error)


def vectors_are_due(vault: Vault, eager: bool = False) -> bool:
    """Whether there is a model, and it, the index or the vectors have changed since the notes were last embedded."""
    if not (model := Manifest.load(vault.model_folder)):
        return False
    last = LastRun.load(vault, vault.vectors_folder)
    if last and last.error:
        return eager or not 0 <= time.time() - last.time < _RETRY_EMBEDDING_S
    return not last or last.state != vectors_state(vault, stamp_of(vault.index_file), model)


def index_now(vault: Vault, on_event: OnEvent | None = None, only: Sequence[str] = ()) -> dict[str, Any]:
    """Indexes the vault, or `only` those notes, and returns what `brain index --json` prints. Raises `PlannerError`."""
    return dict(_to_its_end(_INDEXER, vault, on_event, only=only))


def embed_now(vault: Vault, on_event: OnEvent | None = None, wait: bool = True) -> int:
    """Embeds the notes that changed, and counts them. Without `wait` it leaves that to a run that is under way."""
    return int(_to_its_end(_EMBEDDING, vault, on_event, wait=wait))


def _to_its_end(function: str, vault: Vault, on_event: OnEvent | None, **more: object) -> Any:
    lifeline, held_end = os.pipe()
    with open(lifeline), open(held_end, "w"), _start(function, vault, False, lifeline, **more) as process:
        try:
            for event in map(json.loads, process.stdout or ()):
                if "error" in event:
                    raise PlannerError(event["error"])
                if "result" in event:
                    return event["result"]
                if on_event:
                    on_event(event)
        finally:
            process.kill()
    raise PlannerError("the indexer was killed; run `brain index` again, which goes on where it stopped")


def _start(function: str, vault: Vault, must_confine: bool, lifeline: int | None, **more: object) -> processes.Child:
    make_private(Path(vault.index_folder if function == _INDEXER else vault.vectors_folder))
    command = bare_command(function, vault=vars(vault), must_confine=must_confine, lifeline=lifeline, **more)
    if lifeline is None:
        return processes.start(command, env=bare_environment())
    return processes.start(command, env=bare_environment(), stdout=processes.PIPE, pass_fds=[lifeline])
