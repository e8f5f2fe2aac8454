"""The queue and the lanes, for `status`. It only reads, and imports nothing heavy."""

import json
import os
import time
from pathlib import Path
from typing import Any

from ...policy.flags import Flags
from ..hermes.gate_bypass import outside_runtime_of
from ..home import data_folder
from .conditions import UNDECIDED, UNEXPIRED
from .database import Database, QueueError

_WEEK_S = 7 * 86_400
_IDLE_ORDERS = f"""
    SELECT id FROM orders WHERE state = 'waiting'
    AND NOT EXISTS (SELECT 1 FROM actions WHERE owner = orders.id AND {UNDECIDED})"""


def report(home: Path) -> dict[str, Any]:
    try:
        found = _report(Database(data_folder(home), wait_s=1), time.time())
    except (QueueError, ValueError, KeyError) as error:
        found = {"summary": "the queue is unreadable, so gated writes are held unqueued", "problems": [str(error)]}
    # It is a problem only for someone who relies on the gate, but the live agent's flags may not be this shell's.
    if (outside := outside_runtime_of(home)) and Flags(os.environ).gates_all:
        found["problems"].append(outside)
    elif outside:
        found["summary"] += f"; {outside}"
    return found


def _report(db: Database, now: float) -> dict[str, Any]:
    def actions(state: str, expiring_after: float) -> list[str]:
        sql = f"SELECT id FROM actions WHERE state = ? AND {UNEXPIRED}"
        return [id for (id,) in db.query(sql, state, expiring_after)]

    standings = {name: json.loads(body) for name, body in db.query("SELECT capability, body FROM rungs")}
    lanes = {name: s["paths"] for name, s in standings.items() if s["rung"] == "trust" and s["expires"] > now}
    proposed = sorted(name for name, standing in standings.items() if standing["rung"] == "propose")
    waiting = len(actions("waiting", now))
    parts = [f"{waiting or 'no'} action{'' if waiting == 1 else 's'} waiting"]
    parts += [f"{name} trusted in {', '.join(paths)}" for name, paths in lanes.items()]
    parts += [f"{name} at propose" for name in proposed]
    problems = [
        f"the outcome of action {id} is unknown; see `receipts show {id}` and check its target"
        for id in actions("unknown", now - _WEEK_S)
    ]
    problems += [
        f"order {id} is decided but has not gone on; run `run --resume {id}`" for (id,) in db.query(_IDLE_ORDERS)
    ]
    return {"summary": "; ".join(parts), "waiting": waiting, "lanes": lanes, "problems": problems}
