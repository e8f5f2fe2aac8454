"""The two comparisons that the model's worker makes. It can read the model and the vectors, and no note."""

import json
import sqlite3
from collections import OrderedDict
from contextlib import closing, suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from ...sandbox.protocol import Access, Finding, Passage
from .encoder import Encoder, Vector
from .files import VECTORS, VECTORS_VERSION, stamp_of

import numpy as np  # isort: skip  (after `encoder`, which keeps it to one thread)

MAX_VECTOR_BYTES = 64 << 20
"""Past this, the oldest notes are found by their words alone."""
MAX_NEAR = 120
MAX_KEPT_TEXTS = 8_000
_ROWS_AT_ONCE = 512

_encoder = cache(Encoder)
_kept: OrderedDict[str, Vector] = OrderedDict()


def nearest_notes(arguments: dict[str, Any], access: Access) -> Finding:
    encoder = _encoder(access.sources[0])
    question, weights = _question(encoder, arguments["text"]), np.array(encoder.manifest.own_life)
    notes = _notes(f"{access.sources[1]}/{VECTORS}", encoder.manifest.digest, len(question))
    notes.refresh()
    near = [(path, digest, _closeness(encoder, cosine)) for path, digest, cosine in notes.nearest(question)]
    return _answer({"notes": near, "own_life": float(question @ weights[:-1] + weights[-1])})


def likeness(arguments: dict[str, Any], access: Access) -> Finding:
    """A text's closeness to each of the `others`. Null if time ran out, and the next call then goes on from there."""
    encoder = _encoder(access.sources[0])
    question, scores, embedded = _question(encoder, arguments["text"]), [], 0
    for text in arguments["others"]:
        if text not in _kept:
            if embedded == arguments["most_new"]:
                return _answer(None)
            _kept[text], embedded = encoder(text), embedded + 1
        _kept.move_to_end(text)
        scores.append(_closeness(encoder, float(question @ _kept[text])))
    while len(_kept) > MAX_KEPT_TEXTS:
        _kept.popitem(last=False)
    return _answer(scores)


@lru_cache(maxsize=8)
def _question(encoder: Encoder, text: str) -> Vector:
    return encoder(text)


def _closeness(encoder: Encoder, cosine: float) -> float:
    """About 0 for unrelated texts and 1 for the same text, whatever the model."""
    return round((cosine - encoder.manifest.unrelated) / (1 - encoder.manifest.unrelated), 3)


def _answer(value: object) -> Finding:
    return Finding((Passage(json.dumps(value)),))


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


_notes = cache(_NoteVectors)
