"""The model's worker, which compares texts in meaning. It can read the model and the vectors, and no note."""

import os
import select
import socket
import sqlite3
import time
from contextlib import closing, suppress
from functools import lru_cache
from itertools import takewhile
from urllib.parse import quote

from ...sandbox import confine
from ...sandbox.worker import answer, die_with_parent, requests
from ..vault import stamp_of
from .encoder import Encoder, Vector
from .files import VECTORS, VECTORS_VERSION

import numpy as np  # isort: skip  (after `encoder`, which keeps it to one thread)

MAX_VECTOR_BYTES = 64 << 20
"""Past this, the oldest notes are found by their words alone."""
MAX_NEAR = 120
MAX_KEPT_TEXTS = 8_000
_ROWS_AT_ONCE = 512


def serve(hatch: int, lifeline: int, idle_s: float, folders: list[str], must_confine: bool) -> None:
    """Answers each request with the fields of a `client.Closeness`. `folders` are the model's and the vectors'."""
    die_with_parent(lifeline)
    waiting = socket.socket(fileno=hatch)
    confine.restrict(folders, must_confine, confine.Extras(hatch=hatch))
    encoder = Encoder(folders[0])
    model, question_vector, kept_vector = encoder.manifest, lru_cache(8)(encoder), lru_cache(MAX_KEPT_TEXTS)(encoder)
    weights = np.array(model.own_life)
    notes = _NoteVectors(f"{folders[1]}/{VECTORS}", model.digest, len(weights) - 1)

    def closeness(cosine: float) -> float:
        """About 0 for unrelated texts and 1 for the same text, whatever the model."""
        return round((cosine - model.unrelated) / (1 - model.unrelated), 3)

    def reply(text: str, others: list[str], stop_at: float) -> object:
        question = question_vector(text)
        notes.refresh()
        near = [(path, digest, closeness(cosine)) for path, digest, cosine in notes.nearest(question)]
        in_time = takewhile(lambda _: time.monotonic() < stop_at, others)
        scores = [closeness(float(question @ kept_vector(other))) for other in in_time]
        return near, float(question @ weights[:-1] + weights[-1]), scores if len(scores) == len(others) else []

    for request, (connection, *_) in requests(waiting, idle_s):
        with suppress(BrokenPipeError):  # The turn has gone on.
            os.write(connection, b" ")
            answer(connection, reply(**request))
        # Until the next turn asks, there is time for the texts that this one could not wait for.
        for other in takewhile(lambda _: not select.select([waiting], [], [], 0)[0], request["others"]):
            kept_vector(other)


class _NoteVectors:
    """The vectors in memory, read again whenever their file has changed."""

    def __init__(self, file: str, model: str, width: int) -> None:
        self._file, self._model, self._width, self._stamp = file, model, width, ""
        self._hold([], bytearray(), bytearray())

    def refresh(self) -> None:
        if (stamp := stamp_of(self._file)) == self._stamp:
            return
        address = f"file:{quote(self._file)}?mode=ro"
        # The next run over the notes repairs the file. Until then those in memory serve, as each hit is checked.
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True, timeout=0.05)) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] == VECTORS_VERSION:
                sql = "SELECT path, digests, vectors FROM notes WHERE model = ? ORDER BY modified_ns DESC"
                self._read(db.execute(sql, [self._model]))
                self._stamp = stamp

    def nearest(self, question: Vector) -> list[tuple[str, int, float]]:
        """Each note's closest chunk, closest first."""
        cosines = np.empty(len(self._paths), np.float32)
        for start in range(0, len(cosines), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            cosines[rows] = self._vectors[rows].astype(np.float32) @ question
        cosines /= self._lengths
        found: dict[str, tuple[str, int, float]] = {}
        for row in np.argsort(-cosines):
            found.setdefault(self._paths[row], (self._paths[row], int(self._digests[row]), float(cosines[row])))
            if len(found) == MAX_NEAR:
                break
        return list(found.values())

    def _read(self, rows: sqlite3.Cursor) -> None:
        paths: list[str] = []
        digests, vectors = bytearray(), bytearray()
        self._hold([], bytearray(), bytearray())  # There may be no room for both.
        for path, own_digests, own_vectors in rows:
            if len(vectors) > MAX_VECTOR_BYTES:
                break
            if len(own_vectors) * 8 == len(own_digests) * self._width:
                paths += [path] * (len(own_digests) // 8)
                digests += own_digests
                vectors += own_vectors
        self._hold(paths, digests, vectors)

    def _hold(self, paths: list[str], digests: bytearray, vectors: bytearray) -> None:
        self._paths, self._digests = paths, np.frombuffer(digests, np.int64)
        self._vectors = np.frombuffer(vectors, np.int8).reshape(-1, self._width)
        self._lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", self._vectors, self._vectors, dtype=np.float32), 1))
