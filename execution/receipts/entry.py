"""The two entries that make a receipt."""

import time
import uuid
from datetime import UTC, datetime
from typing import Any, Literal, Self

from ...planner.records import Record
from ...policy.secrets.redaction import redact_values
from .receipt import Receipt, parse_receipt

SCHEMA = 1


def new_receipt_id() -> str:
    return uuid.uuid4().hex[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def ago(seconds: float) -> str:
    """In the form of `now`, so that the two compare as text."""
    return datetime.fromtimestamp(max(time.time() - seconds, 0), UTC).isoformat(timespec="milliseconds")


class ReceiptEntry(Record):
    """Built through `opening` and `closing`, which redact every string."""

    receipt: str
    phase: Literal["open", "close"]
    body: dict[str, Any]
    """The JSON that is stored and hashed, and that a receipt sink is given."""

    @classmethod
    def opening(
        cls,
        receipt: str,
        *,
        actor: str,
        capability: str,
        asked: str,
        rung: str | None,
        evidence: list[Any],
        decision: str,
        reason: str,
        dry_run: bool,
        **details: Any,
    ) -> Self:
        """What is about to happen and what allows it. Written before the action."""
        body = {
            "schema": SCHEMA,
            "time": now(),
            "actor": actor,
            "capability": capability,
            "asked": asked,
            "rung": rung,
            "evidence": evidence,
            "decision": decision,
            "reason": reason,
            "dry_run": dry_run,
            **details,
        }
        return cls(receipt=receipt, phase="open", body=redact_values(body))

    @classmethod
    def closing(cls, receipt: str, *, outcome: str, **details: Any) -> Self:
        """What happened. A reader sees these fields laid over the opening's."""
        return cls(receipt=receipt, phase="close", body=redact_values({"outcome": outcome, "closed": now(), **details}))

    def as_receipt(self) -> Receipt:
        """Of an opening entry: its receipt, as it reads until it is closed."""
        return parse_receipt({"id": self.receipt, "outcome": "unknown", **self.body})
