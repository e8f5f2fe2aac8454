"""The process that embeds the notes. It may read the vault, the index and the model, and write only the vectors.

It follows the index of words, in a process apart, so that a long run never keeps new words from being found.
"""

import json
import os
import sqlite3
import time
from array import array
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from ...sandbox import confine
from ...sandbox.protocol import Skip
from ...sandbox.worker import die_with_parent
from ..index.indexer import replace_record, say, take_lock
from ..index.reading import opened
from ..text.chunks import chunks_of, embedded_part
from ..vault import Vault
from .files import LAST_RUN, VECTORS, VECTORS_VERSION, LastEmbedding, model_folder, stamp_of, state_of, vectors_folder

if TYPE_CHECKING:
    from .encoder import Encoder

COMMIT_EVERY_S = 1.0
# A row holds a digest of each chunk, and its vector as bytes from -127 to 127. It holds no text.
_SCHEMA = f"""
    CREATE TABLE notes (
        path TEXT PRIMARY KEY, model TEXT NOT NULL, stamp TEXT NOT NULL, modified_ns INTEGER NOT NULL,
        digests BLOB NOT NULL, vectors BLOB NOT NULL);
    CREATE INDEX newest ON notes (modified_ns);
    PRAGMA user_version = {VECTORS_VERSION};
"""


def main(vault: Mapping[str, Any], must_confine: bool, lifeline: int | None, wait: bool) -> None:
    """It prints the same events as the indexer. With `wait`, it takes its turn after another run."""
    notes = Vault(**vault)
    folder = vectors_folder(notes)
    os.umask(0o077)
    if lifeline is None:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, confine.LOW_PRIORITY)
    else:
        die_with_parent(lifeline)
    if not take_lock(folder, wait):
        say(result={})
        return
    try:
        from .encoder import Encoder  # Only now, as most runs that find the lock taken are started by a turn.

        notes.preload()
        confine.prepare(confine.Extras(writable=folder))([notes.root, notes.index_folder], must_confine)
        index_stamp, encoder = stamp_of(notes.index_file), Encoder(model_folder(notes))
        result = _update_or_rebuild(notes, encoder)
    except Exception as error:  # The runtime's errors have no common class.
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        problem = f"the notes could not be embedded: {cause}; check the disk, and run `brain index --semantic` again"
        replace_record(f"{folder}/{LAST_RUN}", vars(LastEmbedding("", time.time(), error=problem)))
        say(error=problem)
        return
    run = LastEmbedding(state_of(notes, encoder.manifest, index_stamp), time.time(), result["notes"])
    replace_record(f"{folder}/{LAST_RUN}", vars(run))
    say(result=result)


def _update_or_rebuild(vault: Vault, encoder: "Encoder") -> dict[str, int]:
    file = f"{vectors_folder(vault)}/{VECTORS}"
    try:
        return _update(vault, encoder, file)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname != "SQLITE_ERROR":
            raise  # A full disk or a lock is no fault of the file's.
    for suffix in ("-journal", ""):
        with suppress(FileNotFoundError):
            os.unlink(file + suffix)
    return _update(vault, encoder, file)


def _update(vault: Vault, encoder: "Encoder", file: str) -> dict[str, int]:
    with opened(vault, lambda: False, lock_wait_s=30) as index:
        indexed = index.stamps()
    with closing(sqlite3.connect(file, timeout=30)) as db:
        # A vector tells much of its text, so one that is deleted is overwritten.
        db.executescript("PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF; PRAGMA secure_delete = ON")
        if not (version := db.execute("PRAGMA user_version").fetchone()[0]):
            db.executescript(f"BEGIN; {_SCHEMA} COMMIT")
        elif version != VECTORS_VERSION:
            raise sqlite3.DatabaseError(f"the vectors have format {version}")
        db.execute("DELETE FROM notes WHERE model != ?", [encoder.manifest.digest])
        known = dict(db.execute("SELECT path, stamp FROM notes"))
        db.executemany("DELETE FROM notes WHERE path = ?", ([path] for path in known.keys() - indexed.keys()))
        changed = [path for path, stamp in indexed.items() if known.get(path) != json.dumps(stamp)]
        embedded, committed_at = 0, time.monotonic()
        for done, path in enumerate(changed, 1):
            digests, vectors, is_new = _vectors_of(vault, path, _stored(db, path), encoder)
            row = (path, encoder.manifest.digest, json.dumps(indexed[path]), indexed[path][1], digests, vectors)
            db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?, ?)", row)
            embedded += is_new
            if time.monotonic() - committed_at > COMMIT_EVERY_S or done == len(changed):
                db.commit()
                committed_at = time.monotonic()
                say(done=done, total=len(changed))
        db.commit()
    return {"notes": len(indexed), "embedded": embedded}


def _stored(db: sqlite3.Connection, path: str) -> dict[int, bytes]:
    """A note's vectors by their chunks' digests."""
    row = db.execute("SELECT digests, vectors FROM notes WHERE path = ?", [path]).fetchone()
    if not row or not (digests := array("q", row[0])):
        return {}
    width = len(row[1]) // len(digests)
    return {digest: row[1][place * width : (place + 1) * width] for place, digest in enumerate(digests)}


def _vectors_of(
    vault: Vault, path: str, stored: Mapping[int, bytes], encode: Callable[[str], Any]
) -> tuple[bytes, bytes, bool]:
    """The digests, the vectors, and whether any had to be computed."""
    chunks = {}
    with suppress(Skip):  # It went or was excluded since the index saw it.
        chunks = {chunk.digest: chunk.text for chunk in chunks_of(path, embedded_part(path, vault.read(path)))}
    vectors = [stored.get(digest) or _rounded(encode(text)) for digest, text in chunks.items()]
    return array("q", chunks).tobytes(), b"".join(vectors), not chunks.keys() <= stored.keys()


def _rounded(vector: Any) -> bytes:
    return bytes((vector * (127 / max(abs(vector).max(), 1e-12))).round().astype("int8").tobytes())
