"""One attempt to ask a model: its receipt, which holds no content, and its place in the daily budget."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from ...planner.errors import Refusal
from ...policy.settings.model import ModelSettings, budget_refusal
from ..receipts.entry import ReceiptEntry, new_receipt_id
from ..receipts.store import ReceiptStore
from ..storage.locking import locked

CAPABILITY = "model_plan"


class Attempt:
    """However its `with` block ends, it leaves exactly one receipt."""

    def __init__(self, folder: Path) -> None:
        self.id = new_receipt_id()
        self.facts: dict[str, Any] = {"destination": None, "model": None, "payload_bytes": None, "consent": None}
        self.result: dict[str, Any] = {"outcome": "failed"}
        self._folder, self._store = folder, ReceiptStore(folder)
        self._spent = False

    def calls_today(self) -> int:
        """The receipts are the ledger, so the budget and the record cannot disagree."""
        now = datetime.now(UTC)
        today, yesterday = now.date().isoformat(), (now - timedelta(days=1)).date().isoformat()
        # A turn's receipt bears the time at which the turn began, so the order is only nearly that of time.
        recent = takewhile(lambda receipt: receipt.time >= yesterday, self._store.newest_first())
        known = [*recent, *(entry.as_receipt() for entry in self._store.waiting.read() if entry.phase == "open")]
        calls = (receipt for receipt in known if (receipt.capability, receipt.decision) == (CAPABILITY, "send"))
        return sum(call.time.startswith(today) for call in calls)

    def spend(self, settings: ModelSettings) -> None:
        """Take one call from the budget, by opening the receipt."""
        with locked(self._folder / "model.lock"):
            spent = self.calls_today()
            refuse_if(budget_refusal(spent, settings))
            evidence = [
                {"source": "consent", "given_by": self.facts["consent"], "to": self.facts["destination"]},
                {"source": "budget", "calls_today": spent, "daily_calls": settings.daily_calls},
            ]
            self._open("send", "the flag is on, a person consented, and the budget has room", evidence)
        self._spent = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if not self._spent:
            # Only a refusal's words are the layer's own. Another error may quote the request or a path.
            self._open("refuse", str(error) if isinstance(error, Refusal) else f"stopped by {type(error).__name__}", [])
            self._store.append(ReceiptEntry.closing(self.id, outcome="refused", sent=False))
        else:
            result = self.result | ({"outcome": "interrupted"} if kind is KeyboardInterrupt else {})
            self._store.append(ReceiptEntry.closing(self.id, **result))

    def _open(self, decision: str, reason: str, evidence: list[Any]) -> None:
        entry = ReceiptEntry.opening(
            self.id,
            actor="operator",
            capability=CAPABILITY,
            asked="plan --model",
            rung=None,
            evidence=evidence,
            decision=decision,
            reason=reason,
            dry_run=decision != "send",
            **self.facts,
        )
        self._store.append(entry)


def refuse_if(reason: str | None) -> None:
    if reason:
        raise Refusal(reason)
