"""The questions that the index answers. It only ever says where to look."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from os.path import exists
from urllib.parse import quote

from ...read.protocol import Skip
from ..text.words import Query, Term
from ..vault import Vault
from .schema import VERSION, Kind, required_keys

_RANK = "bm25(words, 10, 8, 4, 3, 1)"
# Scoring a note costs microseconds, so the rarest words of a query choose which to score, and common ones wait.
_CANDIDATE_SHARE = 0.06
_COMMON_SHARE = 0.25
_SMALL_VAULT = 10_000
"""A smaller vault can afford as much work as one of this size."""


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
        self._counts: dict[Term, int] = {}
        # Near enough to the number of notes, and found without counting them.
        (self._size,) = db.execute("SELECT coalesce(max(id), 0) FROM notes").fetchone()
        self._candidates = int(max(self._size, _SMALL_VAULT) * _CANDIDATE_SHARE)
        self._common = int(max(self._size, _SMALL_VAULT) * _COMMON_SHARE)

    def rarity(self, term: Term) -> float:
        return math.log(2 + min(self._size, self._common) / max(self._count(term), 1))

    def best(self, query: Query, limit: int) -> list[str]:
        """Paths, best first. Where only tags or links are asked for, newest first."""
        required = [part for key in required_keys(query) for part in key]
        having = " AND +{} IN (SELECT note FROM keys WHERE key = ? AND kind = ?)" * (len(required) // 2)
        if not query.terms:
            condition = having.replace("+{}", "id")
            sql = f"SELECT path FROM notes WHERE {int(bool(required))} {condition} ORDER BY modified_ns DESC LIMIT ?"
            return self._column(sql, [*required, limit])
        terms = sorted(filter(self._count, query.terms), key=self._count)
        sql = f"""SELECT path FROM (
                SELECT rowid AS id, {_RANK} AS score FROM words WHERE words MATCH ? {having.replace("{}", "rowid")}
                ORDER BY score LIMIT ?
            ) JOIN notes USING (id) ORDER BY score, path"""
        answers = (self._column(sql, [match, *required, limit]) for match in self._matches(terms))
        ranked = next(filter(None, answers), [])
        # One word in a title can outscore all of them in a body, so the best note that has them all leads.
        telling = [term for term in terms if self._count(term) < self._common]
        leading = self._column(sql, [_all(telling), *required, 1]) if len(telling) > 1 else []
        return list(dict.fromkeys([*leading, *ranked]))[:limit]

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

    def _matches(self, rarest_first: Sequence[Term]) -> Iterator[str]:
        """FTS5 queries, each wider and slower than the last."""
        total = 0
        rare: list[Term] = []
        middling: list[Term] = []
        for term in rarest_first:
            total += self._count(term)
            if total <= self._candidates or (not rare and total < self._common):
                rare.append(term)
            elif self._count(term) < self._common:
                middling.append(term)
        if rare and middling:
            # The rare words choose the notes, and all help to rank them.
            yield f"({_any(rare)}) AND ({_any(rare + middling)})"
        elif rare:
            yield _any(rare)
        elif len(rarest_first) > 1:
            yield _all(rarest_first)
        if rarest_first:
            yield _any(rarest_first)

    def _count(self, term: Term) -> int:
        if term not in self._counts:
            sql = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {self._common})"
            (self._counts[term],) = self._db.execute(sql, [term.match]).fetchone()
        return self._counts[term]

    def _column(self, sql: str, parameters: Sequence[object]) -> list[str]:
        return [value for (value,) in self._db.execute(sql, parameters)]


def _any(terms: Sequence[Term]) -> str:
    return " OR ".join(term.match for term in terms)


def _all(terms: Sequence[Term]) -> str:
    return " AND ".join(f"({term.match})" for term in terms)
