"""Where plans and the agent part ways most often, each with its newest example."""

from ...execution.receipts.receipt import Receipt, RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.scoring.calls import AgentCall
from .figures import MarkedCall, MarkedTask, Miss, MissExample, UnforeseenWrite

SHOWN = 5
_COMMONEST = f"""
    SELECT kind, capability, subject, turns, receipt FROM (
        SELECT kind, capability, subject, count(*) AS turns, max(seq) AS seq FROM misses
        WHERE seq >= :first AND kind IN ('unforeseen', 'unused') GROUP BY kind, capability, subject
        ORDER BY turns DESC, seq DESC LIMIT {SHOWN})
    CROSS JOIN entries USING (seq) ORDER BY turns DESC, seq DESC"""
_WRITES = """
    SELECT capability, turns, receipt FROM (
        SELECT capability, count(*) AS turns, max(seq) AS seq FROM misses
        WHERE seq >= :first AND kind = 'write' GROUP BY capability)
    CROSS JOIN entries USING (seq) ORDER BY turns DESC, capability"""


def commonest_misses(store: ReceiptStore, first: int) -> list[Miss]:
    return [
        Miss(kind=kind, capability=name, subject=subject, turns=turns, example=example)
        for kind, name, subject, turns, receipt in store.query(_COMMONEST, {"first": first})
        if (example := _example(store.find(receipt)))
    ]


def unforeseen_writes(store: ReceiptStore, first: int) -> list[UnforeseenWrite]:
    rows = store.query(_WRITES, {"first": first})
    return [UnforeseenWrite(capability=name, turns=turns, receipt=receipt) for name, turns, receipt in rows]


def _example(turn: Receipt) -> MissExample | None:
    """None if the turn's detail has just been removed."""
    if not (isinstance(turn, RecordedTurn) and turn.plan and (scores := turn.scores)):
        return None
    missed = [AgentCall(**vars(call)) for call in scores.missed]
    calls = [AgentCall(**vars(call)) for call in turn.calls or ()]
    return MissExample(
        receipt=turn.id,
        asked=turn.asked,
        tasks=[MarkedTask(**vars(task), unused=task.id in scores.unused) for task in turn.plan.tasks],
        calls=[
            MarkedCall(**vars(call), unforeseen=any(like in missed for like in (call, *call.as_reads())))
            for call in calls
        ],
    )
