"""One receipt for one governed action. A new kind of action is a subclass, whose fields join the receipt."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from ...planner.records import Record
from ...policy.authority.ladder import Rung
from ..receipts.entry import ReceiptEntry, new_receipt_id
from ..receipts.store import ReceiptStore

Grounds = dict[str, JsonValue]
"""One item of a receipt's `evidence`. Its `source` says what the other keys mean."""


class GovernedAction(Record):
    actor: str
    capability: str
    asked: str
    rung: Rung | None = None
    decision: str
    reason: str
    evidence: tuple[Grounds, ...] = ()

    def opening(self, receipt: str) -> ReceiptEntry:
        fields = self.model_dump(mode="json", exclude_none=True)
        fields.setdefault("rung", None)
        return ReceiptEntry.opening(receipt, dry_run=False, **fields)


@contextmanager
def recorded(folder: Path, action: GovernedAction) -> Iterator[str]:
    """Yields the receipt's id once it is open. It closes as `completed`, or as `failed` if the block raises."""
    receipt = new_receipt_id()
    with ReceiptStore(folder).around(action.opening(receipt)):
        yield receipt
