"""The gate, the queue and the lanes, for `status`. It only reads."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...policy.settings.flags import Flags
from ..hermes.gate import bypass
from ..storage.home import data_folder
from . import locks
from .conditions import UNDECIDED, UNEXPIRED
from .database import QueueDatabase, QueueError

_WEEK_S = 7 * 86_400
_IDLE_ORDERS = f"""
    SELECT id FROM orders WHERE state = 'waiting'
    AND NOT EXISTS (SELECT 1 FROM actions WHERE owner = orders.id AND {UNDECIDED})"""
_ENDED_ORDERS = "SELECT id FROM orders WHERE state = ? AND json_extract(body, '$.ended') > ?"


def report(home: Path) -> dict[str, Any]:
    try:
        found = _report(QueueDatabase(data_folder(home), wait_s=1), time.time())
    except (QueueError, ValueError, KeyError) as error:
        found = {"summary": "the queue is unreadable, so gated writes are held unqueued", "problems": [str(error)]}
    is_armed, sentence, problem = _gate()
    problems = [*([problem] if problem else []), *found["problems"]]
    summary = f"{sentence}; {found['summary']}"
    return found | {"armed": is_armed, "gate": sentence, "summary": summary, "problems": problems}


def _gate() -> tuple[bool, str, str | None]:
    """For a Hermes that starts with this process's flags: whether the gate is armed, that in words, and any problem."""
    flags = Flags(os.environ)
    if not (flags.gates_all or flags.refusal):
        return False, "the gate is not armed: only work orders' writes are held", None
    absence, obstacle = "Hermes is not installed in this Python environment", None
    with suppress(ImportError):
        absence, obstacle = bypass.why_not_loaded() or "", bypass.obstacle()
    if absence:
        return False, "the gate is NOT ARMED, so writes run unasked", f"the write gate is not armed: {absence}"
    if flags.refusal:
        return False, "the gate is not armed, and Hermes refuses to start", flags.refusal
    return True, "the gate is armed: writes in every conversation are held", obstacle


def _report(db: QueueDatabase, now: float) -> dict[str, Any]:
    def ids(sql: str, *parameters: object) -> list[str]:
        return [id for (id,) in db.query(sql, *parameters)]

    def actions(state: str, expiring_after: float) -> list[str]:
        return ids(f"SELECT id FROM actions WHERE state = ? AND {UNEXPIRED}", state, expiring_after)

    def abandoned(table: str) -> list[str]:
        """Asked twice, since work that ends in between also lets its lock go."""
        running = f"SELECT id FROM {table} WHERE state = 'running'"
        unlocked = {id for id in ids(running) if not locks.is_claimed(db.path.parent, id)}
        return [id for id in ids(running) if id in unlocked]

    standings = {name: json.loads(body) for name, body in db.query("SELECT capability, body FROM rungs")}
    lanes = {name: s["paths"] for name, s in standings.items() if s["rung"] == "trust" and s["expires"] > now}
    proposed = sorted(name for name, standing in standings.items() if standing["rung"] == "propose")
    waiting = len(actions("waiting", now))
    parts = [f"{waiting or 'no'} action{'' if waiting == 1 else 's'} waiting"]
    parts += [f"order {id} was interrupted" for id in ids(_ENDED_ORDERS, "interrupted", now - _WEEK_S)[-3:]]
    parts += [f"{name} trusted in {', '.join(paths)}" for name, paths in lanes.items()]
    parts += [f"{name} at propose" for name in proposed]
    problems = [
        f"the outcome of action {id} is unknown; see `receipts show {id}` and check its target"
        for id in [*abandoned("actions"), *actions("unknown", now - _WEEK_S)]
    ]
    problems += [f"order {id} was killed; run `queue` to see what it left" for id in abandoned("orders")]
    problems += [
        f"order {id} was killed, or an action of it was; see `receipts show {id}` and check its work"
        for id in ids(_ENDED_ORDERS, "unknown", now - _WEEK_S)
    ]
    problems += [f"order {id} is decided but has not gone on; run `run --resume {id}`" for id in ids(_IDLE_ORDERS)]
    return {"summary": "; ".join(parts), "waiting": waiting, "lanes": lanes, "problems": problems}
