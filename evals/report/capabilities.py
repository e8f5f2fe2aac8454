"""Each capability: where it stands, how well its plans match the agent, and what its next rung asks."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ...execution.authority.promotable import readers, why_it_cannot_climb
from ...execution.authority.state import Authority
from ...execution.authority.track_record import record_for_promotion
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.toml_files import load_settings
from ...execution.write.ledger import Ledger
from ...planner.capabilities.tool_names import KNOWN_READS
from ...planner.errors import PlannerError
from ...policy.authority.ladder import above
from ...policy.authority.thresholds import BARS, NEVER_SCORED, Share, shortfalls
from ...policy.authority.unasked import is_guess
from ...policy.authority.writes import FILE_TOOLS

# A briefed read that the agent did not repeat stands for a call that it would have made.
_TOTALS = """
    SELECT capability, sum(confirmed), sum(planned), sum(planned > 0),
        sum(foreseen + briefed - read_again), sum(actual + briefed - read_again), sum(actual + briefed > 0),
        sum(read_again), sum(briefed), sum(briefed > 0)
    FROM tallies WHERE seq >= :first GROUP BY capability"""


def capabilities(home: Path, store: ReceiptStore, authority: Authority, first: int) -> list[dict[str, Any]]:
    """Those that can climb come first, with the guesses after them; within each group, the busiest."""
    totals = {name: counts for name, *counts in store.query(_TOTALS, {"first": first})}
    climbers = {*authority.rungs, *readers(store.path.parent), *filter(is_guess, totals)}
    rows = []
    for name in {*totals, *climbers}:
        counts = totals.get(name, [0] * 9)
        precision, recall, read_again = Share(*counts[:3]), Share(*counts[3:6]), Share(*counts[6:])
        if is_guess(name):  # The agent's calls are counted under the capability.
            recall = Share()
        is_read = name in climbers or name in KNOWN_READS
        obstacle = why_it_cannot_climb(name, climbers)
        rows.append(
            {
                "capability": name,
                **(_as_a_read(name, obstacle, store, authority) if is_read else _as_a_write(name, home)),
                "precision": precision.as_json(),
                "recall": recall.as_json() | {"assumed": read_again.total - read_again.hits if recall.total else 0},
                "read_again": read_again.as_json(),
            }
        )
    return sorted(
        rows,
        key=lambda row: (
            row["capability"] not in climbers,
            is_guess(row["capability"]),
            -row["precision"]["total"] - row["recall"]["total"],
            row["capability"],
        ),
    )


def _as_a_read(name: str, obstacle: str | None, store: ReceiptStore, authority: Authority) -> dict[str, Any]:
    rung, move = authority.rung_of(name), authority.moves.get(name)
    standing = {"rung": rung, "next": None, "note": obstacle and f"stays at shadow: {obstacle}"}
    if move and move.actor == "planner":
        standing["note"] = f"demoted itself on {move.time[:10]}"
    if obstacle or not (higher := above(rung)):
        return standing
    if name in NEVER_SCORED:
        return standing | {"note": f"it is never scored, so {higher} needs `promote {name} --force --reason TEXT`"}
    record = record_for_promotion(store, authority, name).share
    needs = {"rung": higher, "bar": BARS[higher]._asdict(), "record": record.as_json()}
    return standing | {"next": needs | {"missing": shortfalls(record, higher)}}


def _as_a_write(name: str, home: Path) -> dict[str, Any]:
    ledger = Ledger(home)
    try:
        rung = ledger.rungs.of(name).rung
    except PlannerError as error:
        return {"rung": "unknown", "next": None, "note": str(error)}
    note = {"propose": "previewed and never run", "act": "held for approval", "trust": "runs unasked in its lane"}[rung]
    note = f"where writes are gated, {note}"
    if rung == "propose":
        note += "; act needs only `promote`"
    elif rung == "act" and name in FILE_TOOLS:
        with suppress(PlannerError):  # A broken config.toml is when the report is needed most.
            note += f"; trust needs {load_settings(ledger.folder).writes.lane_approvals} approvals in one folder"
    return {"rung": rung, "next": None, "note": note}
