"""Small rows derived from each receipt, so that neither a report nor a turn has to parse the whole record.

They are keyed by the opening entry's row. `verify` derives them again, so a change here needs a migration.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

Json = Mapping[str, Any]
Row = tuple[Any, ...]

TABLES = ("turns", "tallies", "misses", "lasting")
TALLIED = ("planned", "confirmed", "actual", "foreseen", "briefed", "read_again")
# Authority and the chain are worked out from these receipts, so they are never pruned.
LASTING = ("promote", "demote", "pause", "resume", "prune", "trim")
MAX_SUBJECT_CHARS = 100
_TELLING_ARGUMENTS = ("command", "query", "pattern", "path", "name", "action", "target")


def put(db: sqlite3.Connection, seq: int, receipt: Json) -> None:
    forget(db, seq, seq)
    for table, row in derive(seq, receipt):
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def forget(db: sqlite3.Connection, first: int, last: int) -> None:
    for table in TABLES:
        db.execute(f"DELETE FROM {table} WHERE seq BETWEEN ? AND ?", [first, last])


def stored(db: sqlite3.Connection, first: int, last: int) -> set[tuple[str, Row]]:
    query = "SELECT * FROM {} WHERE seq BETWEEN ? AND ?"
    return {(table, row) for table in TABLES for row in db.execute(query.format(table), [first, last])}


def derive(seq: int, receipt: Json) -> Iterator[tuple[str, Row]]:
    if receipt.get("decision") in LASTING:
        yield "lasting", (seq, *map(receipt.get, ("time", "decision", "actor", "capability", "rung", "outcome")))
    if receipt.get("capability") != "turn":
        return
    scores = receipt.get("scores") or {}
    finished = receipt["outcome"] == "completed"
    plain = ("time", "decision", "cause", "outcome", "arm", "holdout")
    counted = ("model_calls", "input_tokens", "briefing_chars", "held_ms")
    yield "turns", (seq, *map(receipt.get, (*plain, *counted)), *receipt.get("estimates", estimates(receipt)))
    for capability, tally in receipt.get("record", {}).items():
        yield "tallies", (seq, _storable(capability), *(tally.get(name, 0) for name in TALLIED))
    if receipt.get("detail_removed"):
        return
    misses = {("write", tool, "") for tool in scores.get("unforeseen_writes", ())}
    misses |= set(_misses(receipt, scores) if finished else ())
    yield from (("misses", (seq, *row)) for row in {tuple(map(_storable, miss)) for miss in misses})


def estimates(receipt: Json) -> tuple[int, int]:
    """The model calls that a turn's briefing saved, and those that one could have saved."""
    scores = receipt.get("scores") or {}
    finished = receipt["outcome"] == "completed"
    return (_saved_calls(receipt, scores), scores.get("avoidable_calls", 0)) if finished else (0, 0)


def subject(arguments: Json) -> str:
    """What a call or a task is about, so that like misses can be counted together."""
    about = next((arguments[name] for name in _TELLING_ARGUMENTS if isinstance(arguments.get(name), str)), "")
    return _storable(about[:MAX_SUBJECT_CHARS])


def _saved_calls(receipt: Json, scores: Json) -> int:
    """An estimate: one call, if the agent took the briefing and did not begin by looking at files all the same."""
    looked = any(
        call["round"] == 1 and call["tool"] in ("read_file", "search_files") for call in scores.get("missed", ())
    )
    return int(bool(scores.get("briefed")) and not scores.get("read_again") and not looked)


def _misses(receipt: Json, scores: Json) -> Iterator[tuple[str, str, str]]:
    for call in scores.get("missed", ()):
        yield "unforeseen", call["tool"], subject(call["arguments"])
    for task in (receipt.get("plan") or {}).get("tasks", ()):
        if task["id"] in scores.get("unused", ()):
            yield "unused", task["capability"], subject(task["arguments"])


def _storable(text: str) -> str:
    """A file's name may hold half of a surrogate pair, which SQLite does not take."""
    return text.encode(errors="replace").decode()
