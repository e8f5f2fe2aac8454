"""Starts the indexer, and after it the embedding of notes, by name: nothing here can write the index."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ....planner.errors import PlannerError
from ...launch import bare_command, bare_environment
from ...storage.home import make_private
from ..meaning.files import LastEmbedding, Manifest, model_folder, stamp_of, state_of, vectors_folder
from ..vault import Vault
from .last_run import LastRun

# Looking for changes takes at most a twentieth of one core.
_INTERVAL_FACTOR = 20
_MIN_INTERVAL_S = 1.0
_RETRY_AFTER_FAILURE_S = 30.0
_RETRY_EMBEDDING_S = 600.0
_START_UP_S = 0.25
_INDEXER = "hermes_planner.execution.notes.index.indexer:main"
_EMBEDDING = "hermes_planner.execution.notes.meaning.embedding:main"
# Paths travel on the command line.
_MAX_NAMED = 50
OnEvent = Callable[[dict[str, Any]], object]
"""Hears `waiting` while another indexer runs, and then `done` and `total`."""


class Refresher:
    """Keeps one vault's index fresh in the background. The indexer outlives a one-shot Hermes."""

    def __init__(self) -> None:
        self._lock, self._embedding = threading.Lock(), threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._not_before = self._no_embedding_before = 0.0

    def start_if_due(self, vault: Vault, must_confine: bool) -> None:
        with self._lock:
            if self._idle.is_set() and time.monotonic() >= self._not_before and is_due(vault):
                process = _start(_INDEXER, vault, must_confine, None, only=())
                self._idle.clear()
                reap = partial(self._reap, process, vault, must_confine)
                threading.Thread(target=reap, name="planner-indexer", daemon=True).start()

    def wait_if_worthwhile(self, vault: Vault, seconds: float) -> None:
        """A run that is likely to take longer is not waited for, unless there is no index to fall back on."""
        last = LastRun.load(vault)
        if not os.path.exists(vault.index_file) or _START_UP_S + 2 * (last.scan_s if last else 0) < seconds:
            self._idle.wait(seconds)

    def _reap(self, process: subprocess.Popen[bytes], vault: Vault, must_confine: bool) -> None:
        if process.wait():
            self._not_before = time.monotonic() + _RETRY_AFTER_FAILURE_S
        self._idle.set()
        if not process.returncode and self._embedding.acquire(blocking=False):
            try:
                self._embed_if_due(vault, must_confine)
            finally:
                self._embedding.release()

    def _embed_if_due(self, vault: Vault, must_confine: bool) -> None:
        with suppress(OSError):
            is_due = time.monotonic() >= self._no_embedding_before and vectors_are_due(vault)
            if is_due and _start_embedding(vault, must_confine, None, wait=False).wait():
                self._no_embedding_before = time.monotonic() + _RETRY_EMBEDDING_S


def is_due(vault: Vault, eager: bool = False) -> bool:
    """`eager` is for a person who is waiting anyway: any run that is quick, or that has failed, is due."""
    if not (last := LastRun.load(vault)) or (eager and last.scan_s < _START_UP_S):
        return True
    interval = _RETRY_AFTER_FAILURE_S if last.error else max(_MIN_INTERVAL_S, _INTERVAL_FACTOR * last.scan_s)
    # A reader cannot undo the half-done transaction of an indexer that was killed.
    needs_repair = not os.path.exists(vault.index_file) or os.path.exists(f"{vault.index_file}-journal")
    is_recent = 0 <= time.time() - last.time < interval
    return not is_recent or (needs_repair and not last.error)


def vectors_are_due(vault: Vault, eager: bool = False) -> bool:
    """Whether there is a model, and it, the index or the vectors have changed since the notes were last embedded."""
    if not (model := Manifest.load(model_folder(vault))):
        return False
    last = LastEmbedding.load(vault)
    if last and last.error:
        return eager or not 0 <= time.time() - last.time < _RETRY_EMBEDDING_S
    return not last or last.state != state_of(vault, model, stamp_of(vault.index_file))


def index_now(vault: Vault, on_event: OnEvent | None = None, only: Sequence[str] = ()) -> dict[str, Any]:
    """Run an indexer to its end, confined where the kernel can. Raises `PlannerError`."""
    if len(only) > _MAX_NAMED or not LastRun.load(vault):
        only = ()
    return _to_its_end(partial(_start, _INDEXER, vault, False, only=only), on_event)


def embed_now(vault: Vault, on_event: OnEvent | None = None, wait: bool = True) -> dict[str, Any]:
    """The same for the vectors. Without `wait` it leaves the work to a run that is under way, and returns nothing."""
    return _to_its_end(partial(_start_embedding, vault, False, wait=wait), on_event)


def _to_its_end(start: Callable[[int], subprocess.Popen[bytes]], on_event: OnEvent | None) -> dict[str, Any]:
    lifeline, held_end = os.pipe()
    try:
        process = start(lifeline)
        assert process.stdout
        with process:
            try:
                for event in map(json.loads, process.stdout):
                    if "error" in event:
                        raise PlannerError(event["error"])
                    if "result" in event:
                        return dict(event["result"])
                    if on_event:
                        on_event(event)
            finally:
                process.kill()
    finally:
        os.close(lifeline)
        os.close(held_end)
    raise PlannerError("the indexer was killed; run `brain index` again, which goes on where it stopped")


def _start_embedding(vault: Vault, must_confine: bool, lifeline: int | None, wait: bool) -> subprocess.Popen[bytes]:
    make_private(Path(vectors_folder(vault)))
    return _start(_EMBEDDING, vault, must_confine, lifeline, wait=wait)


def _start(
    function: str, vault: Vault, must_confine: bool, lifeline: int | None, **more: object
) -> subprocess.Popen[bytes]:
    make_private(Path(vault.index_folder))
    setup = {"vault": vars(vault), "must_confine": must_confine, "lifeline": lifeline, **more}
    return subprocess.Popen(
        bare_command(function, **setup),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if lifeline is None else subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pass_fds=[] if lifeline is None else [lifeline],
        cwd="/",
        env=bare_environment(),
        start_new_session=True,
    )
