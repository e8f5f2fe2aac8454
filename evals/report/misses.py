"""Where plans and the agent part ways most often, each with its newest example."""

from typing import Any

from ...execution.receipts.calls import Call
from ...execution.receipts.store import Receipt, ReceiptStore

SHOWN = 5
_COMMONEST = f"""
    SELECT kind, capability, subject, turns, receipt FROM (
        SELECT kind, capability, subject, count(*) AS turns, max(seq) AS seq FROM misses
        WHERE seq >= :first AND kind != 'write' GROUP BY kind, capability, subject
        ORDER BY turns DESC, seq DESC LIMIT {SHOWN})
    CROSS JOIN entries USING (seq) ORDER BY turns DESC, seq DESC"""
_WRITES = """
    SELECT capability, turns, receipt FROM (
        SELECT capability, count(*) AS turns, max(seq) AS seq FROM misses
        WHERE seq >= :first AND kind = 'write' GROUP BY capability)
    CROSS JOIN entries USING (seq) ORDER BY turns DESC, capability"""


def commonest_misses(store: ReceiptStore, first: int) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "capability": name, "subject": subject, "turns": turns, "example": _example(store.find(receipt))}
        for kind, name, subject, turns, receipt in store.query(_COMMONEST, {"first": first})
    ]


def unforeseen_writes(store: ReceiptStore, first: int) -> list[dict[str, Any]]:
    rows = store.query(_WRITES, {"first": first})
    return [{"capability": name, "turns": turns, "receipt": receipt} for name, turns, receipt in rows]


def _example(receipt: Receipt) -> dict[str, Any]:
    scores = receipt["scores"]
    missed = [Call(**call) for call in scores["missed"]]

    def was_missed(call: Call) -> bool:
        return any(like in missed for like in (call, *call.as_file_tools()))

    return {
        "receipt": receipt["id"],
        "asked": receipt["asked"],
        "tasks": [task | {"unused": task["id"] in scores["unused"]} for task in receipt["plan"]["tasks"]],
        "calls": [call | {"unforeseen": was_missed(Call(**call))} for call in receipt["calls"]],
    }
