"""Asks the model's worker how close texts are in meaning. While it is cold, missing or late, there is no answer."""

import json
import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ...evidence.languages import rule_strategy
from ...sandbox.process import Server, WorkerError
from ..lookup import NearNote, Question
from ..text.words import parse_query
from ..vault import Vault, stamp_of
from .files import MANIFEST

# Loading takes longer than a turn may, so a worker that left between two messages would serve hardly any.
IDLE_S = 7 * 24 * 3600.0
STUCK_S = 60.0
RETRY_AFTER_FAILURE_S = 60.0

_WORKER = "hermes_planner.execution.notes.meaning.worker:serve"
_WORD = re.compile(r"\[\[.*?\]\]|\S+")
_workers: dict[str, tuple[object, Server]] = {}
_choosing = threading.RLock()


class Closeness(NamedTuple):
    notes: list[NearNote]
    """Closest first, and none that is excluded."""
    own_life: float
    """Above 0, the text is more like a question about the user's own life than like any other."""
    others: list[float]
    """Empty until the worker has embedded all the other texts, which it goes on with between turns."""


def closeness(
    vault: Vault, text: str, must_confine: bool, seconds: float, others: Sequence[str] = ()
) -> Closeness | None:
    """How close a text is to the notes, and to each of the other texts."""
    with suppress(WorkerError, OSError):
        if worker := worker_for(vault, must_confine):
            now = time.monotonic()
            request = {"text": text, "others": others, "stop_at": now + seconds / 2}
            with closing(worker.connect(request, now + seconds, STUCK_S)) as connection:
                notes, own_life, scores = json.loads(connection.receive(now + seconds))
            return Closeness([NearNote(*note) for note in notes if vault.allows(note[0])], own_life, scores)
    return None


def by_meaning(vault: Vault, query: str, sentence: str, must_confine: bool, seconds: float) -> Question:
    """The fields that make `lookup.search` go by meaning too. It never loads a model itself."""
    asked = query or sentence
    found = closeness(vault, sentence or query, must_confine, seconds) if parse_query(asked).terms else None
    if not found or not found.notes:
        return {}
    # A note that shares "when is the" with a question is no closer to it for that.
    is_small = rule_strategy().parser.notes.is_small
    telling = " ".join(word for word in _WORD.findall(asked) if not is_small(word.strip("?!.,;:")))
    return {"near": found.notes, "words": telling or asked}


def stop_worker(index_folder: str) -> None:
    with _choosing:
        if index_folder in _workers:
            _workers.pop(index_folder)[1].close()


def worker_for(vault: Vault, must_confine: bool) -> Server | None:
    """The model's worker. None unless `brain index --semantic` has prepared a model."""
    folders, manifest = [vault.model_folder, vault.vectors_folder], stamp_of(f"{vault.model_folder}/{MANIFEST}")
    # The kernel grants a folder's inode, and a worker for one that is gone would keep its memory.
    files = None
    with suppress(OSError):
        files = (manifest, os.stat(vault.vectors_folder).st_ino, must_confine) if manifest else None
    with _choosing:
        known, worker = _workers.get(vault.index_folder, (None, None))
        if known != files:
            stop_worker(vault.index_folder)
            if not files:
                return None
            worker = Server(_WORKER, IDLE_S, RETRY_AFTER_FAILURE_S, folders=folders, must_confine=must_confine)
            _workers[vault.index_folder] = files, worker
        return worker
