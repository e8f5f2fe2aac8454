"""The questions that the index answers. It only ever says where to look."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from os.path import exists
from urllib.parse import quote

from ...read.protocol import Skip
from ..text.words import Query, Term
from ..vault import Vault
from .ranking import Ranking
from .schema import VERSION, Kind, having_keys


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
            yield Index(db)
    except sqlite3.Error as error:
        raise Skip(f"the notes index cannot be read just now: {error}") from None


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def best(self, query: Query, limit: int) -> tuple[list[str], dict[Term, float]]:
        """Paths, best first, and each word's rarity. Where only tags or links are asked for, newest first."""
        if not query.terms:
            having, keys = having_keys(query, "id")
            sql = f"SELECT path FROM notes WHERE {having} ORDER BY modified_ns DESC LIMIT ?"
            return self._column(sql, [*keys, limit]) if keys else [], {}
        ranking = Ranking(self._db, query)
        sql = "SELECT notes.path FROM json_each(?) AS best JOIN notes ON notes.id = best.value ORDER BY best.key"
        paths = self._column(sql, [json.dumps(ranking.best(limit))])
        return paths, {term: ranking.rarity(term) for term in query.terms}

    def named(self, key: str) -> list[str]:
        sql = """SELECT path FROM keys JOIN notes ON id = note WHERE key = ? AND kind <= ?
            GROUP BY path ORDER BY min(kind), length(path), path LIMIT 20"""
        return self._column(sql, [key, Kind.DATE])

    def keys_among(self, keys: Sequence[str], first: Kind, last: Kind) -> list[str]:
        sql = """SELECT value FROM json_each(?)
            WHERE EXISTS (SELECT 1 FROM keys WHERE keys.key = value AND kind BETWEEN ? AND ?)"""
        return self._column(sql, [json.dumps(keys, ensure_ascii=False), first, last])

    def with_digest(self, digest: int) -> list[str]:
        return self._column("SELECT path FROM notes WHERE digest = ?", [digest])

    def _column(self, sql: str, parameters: Sequence[object]) -> list[str]:
        return [value for (value,) in self._db.execute(sql, parameters)]
