"""Asks the index which notes to look at, and ranks them. No text is ever quoted from it."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate, combinations, islice
from os.path import exists
from urllib.parse import quote

from ...sandbox.protocol import Skip
from ..text.words import SearchQuery, Term
from ..vault import Vault
from .schema import VERSION, Kind, having_keys

_MAX_RANKED = 100_000
_BM25 = "-bm25(words, 10, 8, 4, 3, 1)"
# Scoring a note costs microseconds, so the rarest words of a query choose which to score, and common ones wait.
_CANDIDATE_SHARE = 0.06
_COMMON_SHARE = 0.25
_SMALL_VAULT = 10_000
"""A smaller vault can afford as much work as one of this size."""
# In a large vault many notes hold two words by chance, far apart. The one that answers has them in one sentence.
_NEAR_WORDS = 10
_NEAR_BONUS = 0.5
_MAX_PAIRED = 5

Scores = dict[int, float]
"""By a note's id. Higher is better."""


@contextmanager
def opened(vault: Vault, out_of_time: Callable[[], bool], lock_wait_s: float = 0.15) -> Iterator["Index"]:
    """Opens the index read-only. Whatever is wrong with it is a `Skip`, since the next indexer repairs it."""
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
    """An open index. It answers nothing from a note that was excluded after it was indexed."""

    def __init__(self, db: sqlite3.Connection, vault: Vault) -> None:
        self._db, self._allows = db, vault.allows

    def best(self, query: SearchQuery, limit: int) -> tuple[list[str], dict[Term, float]]:
        """Paths, best first, and each word's rarity. Where only tags or links are asked for, newest first."""
        if not query.terms:
            having, keys = having_keys(query, "id")
            sql = f"SELECT path FROM notes WHERE {having} ORDER BY modified_ns DESC"
            return self._paths(sql, keys, limit) if keys else [], {}
        ranking = _Ranking(self._db, query)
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


class _Ranking:
    """Scores the notes that hold a query's words: BM25, and more for words that stand together."""

    def __init__(self, db: sqlite3.Connection, query: SearchQuery) -> None:
        self._db = db
        self._having, self._keys = having_keys(query, "+rowid")
        # Near enough to the number of notes, and found without counting them.
        (self._size,) = db.execute("SELECT coalesce(max(id), 0) FROM notes").fetchone()
        self._candidates = int(max(self._size, _SMALL_VAULT) * _CANDIDATE_SHARE)
        self._common = int(max(self._size, _SMALL_VAULT) * _COMMON_SHARE)
        counting = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {self._common})"
        self._counts: dict[Term, int] = {term: db.execute(counting, [term.match]).fetchone()[0] for term in query.terms}

    def rarity(self, term: Term) -> float:
        return math.log(2 + min(self._size, self._common) / max(self._counts[term], 1))

    def best(self, limit: int) -> list[int]:
        rarest_first = sorted((term for term, count in self._counts.items() if count), key=self._counts.__getitem__)
        telling = [term for term in rarest_first if self._counts[term] < self._common]
        if not (telling and (scores := self._score(telling))):
            return self._best_by_any_word(rarest_first, limit)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        # One word in a title can outscore all of them in a body, so the best note that has them all leads.
        has_all = set(self._matching(_all(telling))) if len(telling) > 1 else set()
        leading = [note for note in ranked if note in has_all][:1]
        return list(dict.fromkeys(leading + ranked[:limit]))[:limit]

    def _score(self, telling: Sequence[Term]) -> Scores:
        """Scores the notes that hold the rare words. All the words help to rank them."""
        totals = accumulate(self._counts[term] for term in telling)
        affordable = max(sum(total <= self._candidates for total in totals), 1)
        rare, middling = telling[:affordable], telling[affordable:]
        scores = self._bm25(_any(rare))
        if middling:  # A query of its own, since BM25 counts a word as often as the query names it.
            scores |= self._bm25(f"({_any(rare)}) AND ({_any(middling)})")
        together: dict[int, set[Term]] = defaultdict(set)
        for first, second in combinations(telling[:_MAX_PAIRED], 2):
            if first in rare:
                for note in self._matching(f"NEAR({first.shortest} {second.shortest}, {_NEAR_WORDS})"):
                    together[note] |= {first, second}
        for note in together.keys() & scores.keys():
            scores[note] += _NEAR_BONUS * math.fsum(map(self._idf, together[note]))
        return scores

    def _idf(self, term: Term) -> float:
        """A word's weight in BM25. One that half of all notes hold counts for nothing."""
        count = self._counts[term]
        return math.log(max((self._size - count + 0.5) / (count + 0.5), 1))

    def _best_by_any_word(self, terms: Sequence[Term], limit: int) -> list[int]:
        """Ranks all the notes that match, which is slow. It serves where the rare words find nothing."""
        sql = f"SELECT rowid FROM words WHERE words MATCH ? AND {self._having} ORDER BY {_BM25} DESC LIMIT ?"
        for match in (_all(terms), _any(terms)) if terms else ():
            if rows := self._db.execute(sql, [match, *self._keys, limit]).fetchall():
                return [note for (note,) in rows]
        return []

    def _bm25(self, match: str) -> Scores:
        sql = f"SELECT rowid, {_BM25} FROM words WHERE words MATCH ? AND {self._having}"
        return dict(self._db.execute(sql, [match, *self._keys]))

    def _matching(self, match: str) -> list[int]:
        return [note for (note,) in self._db.execute("SELECT rowid FROM words WHERE words MATCH ?", [match])]


def _any(terms: Sequence[Term]) -> str:
    return " OR ".join(term.match for term in terms)


def _all(terms: Sequence[Term]) -> str:
    return " AND ".join(f"({term.match})" for term in terms)
