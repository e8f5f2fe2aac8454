"""The two entries that make a receipt."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

from ...planner.records import Record
from ...policy.secrets.redaction import redact_values
from .actor import operator
from .receipt import Receipt, parse_receipt

SCHEMA = 1


def new_receipt_id() -> str:
    return uuid.uuid4().hex[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def ago(seconds: float) -> str:
    """The time so many seconds ago, in the form of `now`, so that the two compare as text."""
    return datetime.fromtimestamp(max(time.time() - seconds, 0), UTC).isoformat(timespec="milliseconds")


class ReceiptEntry(Record):
    """One of a receipt's two entries. Build it with `opening` or `closing`, which redact every string."""

    receipt: str
    phase: Literal["open", "close"]
    body: dict[str, Any]
    """The JSON that is stored and hashed, and that a receipt sink is given."""

    @classmethod
    def opening(
        cls,
        receipt: str = "",
        *,
        capability: str,
        asked: str,
        decision: str,
        reason: str,
        actor: str = "",
        rung: str | None = None,
        evidence: Sequence[object] = (),
        dry_run: bool = False,
        **details: Any,
    ) -> Self:
        """What is about to happen and what allows it. By default it has a new id, and the operator is its actor."""
        body = {
            "schema": SCHEMA,
            "time": now(),
            "actor": actor or operator(),
            "capability": capability,
            "asked": asked,
            "rung": rung,
            "evidence": list(evidence),
            "decision": decision,
            "reason": reason,
            "dry_run": dry_run,
            **details,
        }
        return cls(receipt=receipt or new_receipt_id(), phase="open", body=redact_values(body))

    @classmethod
    def closing(cls, receipt: str, *, outcome: str, **details: Any) -> Self:
        """What happened. A reader sees these fields laid over the opening's."""
        return cls(receipt=receipt, phase="close", body=redact_values({"outcome": outcome, "closed": now(), **details}))

    def as_receipt(self) -> Receipt:
        """The receipt of an opening entry, as it reads until it is closed."""
        return parse_receipt({"id": self.receipt, "outcome": "unknown", **self.body})
