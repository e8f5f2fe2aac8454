"""The process that embeds the notes. It may read the vault, the index and the model, and write only the vectors.

It follows the index of words, in a process apart, so that a long run never keeps new words from being found.
"""

import json
import sqlite3
import time
from array import array
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ...sandbox.protocol import Skip
from ..index.reading import opened
from ..index.writing import LOCK_WAIT_S, finish, give_way, restrict, say, take_turn, updated
from ..text.passages import chunks_of, embedded_part
from ..vault import LastRun, Vault, stamp_of
from .files import VECTORS, VECTORS_VERSION, cause_of, vectors_state

if TYPE_CHECKING:
    from .encoder import Encoder

COMMIT_EVERY_S = 1.0
# A row holds a digest of each chunk, and its vector as bytes from -127 to 127. It holds no text.
_SCHEMA = """
    CREATE TABLE notes (
        path TEXT PRIMARY KEY, model TEXT NOT NULL, stamp TEXT NOT NULL, modified_ns INTEGER NOT NULL,
        digests BLOB NOT NULL, vectors BLOB NOT NULL);
    CREATE INDEX newest ON notes (modified_ns);
"""


def main(vault: Mapping[str, Any], must_confine: bool, lifeline: int | None, wait: bool) -> None:
    """Embeds the notes that changed, and reports their number. With `wait`, it waits for another run to end."""
    notes = Vault(**vault)
    if lifeline is None:
        give_way()
    if not take_turn(notes.vectors_folder, lifeline, wait):
        say(result=0)
        return
    try:
        from .encoder import Encoder  # Only now, as most runs that find the lock taken are started by a turn.

        restrict(notes, notes.vectors_folder, must_confine)
        index_stamp, encoder = stamp_of(notes.index_file), Encoder(notes.model_folder)
        with opened(notes, lambda: False, LOCK_WAIT_S) as index:
            indexed = index.stamps()
        update = partial(_update, notes, indexed, encoder)
        # A vector tells much of its text, so one that is deleted is overwritten.
        embedded = updated(f"{notes.vectors_folder}/{VECTORS}", _SCHEMA, VECTORS_VERSION, "ON", update)
    except Exception as error:  # The runtime's errors have no common class.
        problem = (
            f"the notes could not be embedded ({cause_of(error)}); check the disk, and run `brain index --semantic`"
        )
        finish(notes.vectors_folder, LastRun(notes.root, time.time(), error=problem))
        return
    state = vectors_state(notes, index_stamp, encoder.manifest)
    finish(notes.vectors_folder, LastRun(notes.root, time.time(), notes=len(indexed), state=state), embedded)


def _update(vault: Vault, indexed: Mapping[str, list[int]], encoder: "Encoder", db: sqlite3.Connection) -> int:
    db.execute("DELETE FROM notes WHERE model != ?", [encoder.manifest.digest])
    known = dict(db.execute("SELECT path, stamp FROM notes"))
    db.executemany("DELETE FROM notes WHERE path = ?", ([path] for path in known.keys() - indexed.keys()))
    changed = [path for path, stamp in indexed.items() if known.get(path) != json.dumps(stamp)]
    embedded, committed_at = 0, time.monotonic()
    for done, path in enumerate(changed, 1):
        chunks, stored = {}, _stored(db, path)
        with suppress(Skip):  # It went or was excluded since the index saw it.
            chunks = {chunk.digest: chunk.text for chunk in chunks_of(path, embedded_part(path, vault.read(path)))}
        vectors = b"".join(stored.get(digest) or _rounded(encoder(text)) for digest, text in chunks.items())
        stamp, digests = indexed[path], array("q", chunks).tobytes()
        row = path, encoder.manifest.digest, json.dumps(stamp), stamp[1], digests, vectors
        db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?, ?)", row)
        embedded += not chunks.keys() <= stored.keys()
        if time.monotonic() - committed_at > COMMIT_EVERY_S or done == len(changed):
            db.commit()
            committed_at = time.monotonic()
            say(done=done, total=len(changed))
    return embedded


def _stored(db: sqlite3.Connection, path: str) -> dict[int, bytes]:
    """A note's vectors by their chunks' digests."""
    row = db.execute("SELECT digests, vectors FROM notes WHERE path = ?", [path]).fetchone()
    if not row or not (digests := array("q", row[0])):
        return {}
    width = len(row[1]) // len(digests)
    return {digest: row[1][place * width : (place + 1) * width] for place, digest in enumerate(digests)}


def _rounded(vector: Any) -> bytes:
    return bytes((vector * (127 / max(abs(vector).max(), 1e-12))).round().astype("int8").tobytes())
