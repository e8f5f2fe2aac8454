"""Summary rows derived from each receipt, so that neither a report nor a turn has to parse every receipt.

They are keyed by the opening entry's row. `verify` derives them again, so a change here needs a migration.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

from .receipt import Receipt, RecordedTurn

Row = tuple[Any, ...]
"""It starts with the table's name and the opening entry's row."""

TABLES = ("turns", "tallies", "misses", "lasting")
# Authority and the chain are worked out from these receipts, so they are never pruned.
LASTING = ("promote", "demote", "pause", "resume", "prune", "trim")
MAX_SUBJECT_CHARS = 100
_TELLING_ARGUMENTS = ("command", "query", "pattern", "path", "name", "action", "target", "part")


def put(db: sqlite3.Connection, seq: int, receipt: Receipt) -> None:
    forget(db, seq, seq)
    for table, *row in derive(seq, receipt):
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def forget(db: sqlite3.Connection, first: int, last: int) -> None:
    for table in TABLES:
        db.execute(f"DELETE FROM {table} WHERE seq BETWEEN ? AND ?", [first, last])


def stored(db: sqlite3.Connection, first: int, last: int) -> set[Row]:
    query = "SELECT '{0}', * FROM {0} WHERE seq BETWEEN ? AND ?"
    return {row for table in TABLES for row in db.execute(query.format(table), [first, last])}


def derive(seq: int, receipt: Receipt) -> Iterator[Row]:
    if receipt.decision in LASTING:
        who = (receipt.actor, receipt.capability, receipt.rung)
        yield "lasting", seq, receipt.time, receipt.decision, *who, receipt.outcome
    if not isinstance(turn := receipt, RecordedTurn):
        return
    saved, avoidable, writes = turn.kept_scores
    fate = (turn.time, turn.decision, turn.cause, turn.outcome, turn.arm, turn.holdout)
    cost = (turn.model_calls, turn.input_tokens, turn.briefing_chars, turn.held_ms)
    yield "turns", seq, *fate, *cost, saved, avoidable
    for capability, tally in turn.record.items():
        counts = (tally.planned, tally.confirmed, tally.actual, tally.foreseen, tally.briefed, tally.read_again)
        yield "tallies", seq, _storable(capability), *counts
    misses = [*(("write", tool, "") for tool in writes), *_misses(turn)]
    misses += [("opening", kind, "covered" if covered else "missed") for kind, covered in turn.opened_with.items()]
    yield from {("misses", seq, kind, _storable(name), about) for kind, name, about in misses}


def subject(arguments: Mapping[str, object]) -> str:
    """What a call or a task is about, so that like misses can be counted together."""
    texts = (value for value in map(arguments.get, _TELLING_ARGUMENTS) if isinstance(value, str))
    return _storable(next(texts, "")[:MAX_SUBJECT_CHARS])


def _misses(turn: RecordedTurn) -> Iterator[tuple[str, str, str]]:
    """The turn's unforeseen calls and unused tasks. They quote its detail, and are removed with it."""
    if turn.detail_removed or turn.outcome != "completed" or not turn.scores:
        return
    for call in turn.scores.missed:
        yield "unforeseen", call.tool, subject(call.arguments)
    for task in turn.plan.tasks if turn.plan else ():
        if task.id in turn.scores.unused:
            yield "unused", task.capability, subject(task.arguments)


def _storable(text: str) -> str:
    """The text without halves of surrogate pairs, which a file's name may hold and SQLite does not take."""
    return text.encode(errors="replace").decode()
