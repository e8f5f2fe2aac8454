"""The questions that the index answers. It only ever says where to look."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from os.path import exists
from urllib.parse import quote

from ...sandbox.protocol import Skip
from ..text.words import SearchQuery, Term
from ..vault import Vault
from .ranking import Ranking
from .schema import VERSION, Kind, having_keys

_MAX_RANKED = 100_000


@contextmanager
def opened(vault: Vault, out_of_time: Callable[[], bool], lock_wait_s: float = 0.15) -> Iterator["Index"]:
    """Read-only. Whatever is wrong with the index is a `Skip`, since the next indexer repairs it."""
    if not exists(vault.index_file):
        raise Skip("the notes are not indexed yet")
    try:
        address = f"file:{quote(vault.index_file)}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=lock_wait_s, isolation_level=None)) as db:
            db.set_progress_handler(out_of_time, 10_000)
            db.execute("PRAGMA temp_store = MEMORY")
            db.execute("BEGIN")
            if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                raise Skip("the notes index is not built yet, or has another release's format")
            yield Index(db, vault)
    except sqlite3.Error as error:
        raise Skip(f"the notes index cannot be read just now: {error}") from None


class Index:
    """It answers nothing from a note that was excluded after it was indexed."""

    def __init__(self, db: sqlite3.Connection, vault: Vault) -> None:
        self._db, self._allows = db, vault.allows

    def best(self, query: SearchQuery, limit: int) -> tuple[list[str], dict[Term, float]]:
        """Paths, best first, and each word's rarity. Where only tags or links are asked for, newest first."""
        if not query.terms:
            having, keys = having_keys(query, "id")
            sql = f"SELECT path FROM notes WHERE {having} ORDER BY modified_ns DESC"
            return self._paths(sql, keys, limit) if keys else [], {}
        ranking = Ranking(self._db, query)
        sql = "SELECT notes.path FROM json_each(?) AS best JOIN notes ON notes.id = best.value ORDER BY best.key"
        best = ranking.best(limit)
        if len(paths := self._paths(sql, [json.dumps(best)], limit)) < len(best):  # Excluded notes took places.
            paths = self._paths(sql, [json.dumps(ranking.best(_MAX_RANKED))], limit)
        return paths, {term: ranking.rarity(term) for term in query.terms}

    def named(self, key: str) -> list[str]:
        sql = """SELECT path FROM keys JOIN notes ON id = note WHERE key = ? AND kind <= ?
            GROUP BY path ORDER BY min(kind), length(path), path"""
        return self._paths(sql, [key, Kind.DATE], 20)

    def keys_among(self, keys: Sequence[str], first: Kind, last: Kind) -> list[str]:
        sql = """SELECT value FROM json_each(?)
            WHERE EXISTS (SELECT 1 FROM keys WHERE keys.key = value AND kind BETWEEN ? AND ?)"""
        known = self._db.execute(sql, [json.dumps(keys, ensure_ascii=False), first, last]).fetchall()
        sql = "SELECT path FROM keys JOIN notes ON id = note WHERE key = ? AND kind BETWEEN ? AND ?"
        return [key for (key,) in known if self._paths(sql, [key, first, last], 1)]

    def stamps(self) -> dict[str, list[int]]:
        """Each note's size and its times of modification and change, newest first."""
        rows = self._db.execute("SELECT path, size, modified_ns, changed_ns FROM notes ORDER BY modified_ns DESC")
        return {path: stamp for path, *stamp in rows if self._allows(path)}

    def with_digest(self, digest: int) -> list[str]:
        return self._paths("SELECT path FROM notes WHERE digest = ?", [digest], 20)

    def _paths(self, sql: str, parameters: Sequence[object], limit: int) -> list[str]:
        return list(islice((path for (path,) in self._db.execute(sql, parameters) if self._allows(path)), limit))
