"""Collects what happens in a turn, and writes it as the two entries of its receipt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...policy.authority.traffic import traffic_of
from ...policy.secrets.redaction import redacted_head
from ..receipts.entry import ReceiptEntry, new_receipt_id, now
from ..receipts.receipt import TURN, Prices, RecordedCall
from .boundary import Fault
from .holdout import Draw
from .planned import PlannedTurn
from .tallies import tallies_of

MAX_ASKED_CHARS = 2_000
MAX_CALLS = 300


@dataclass
class TurnReceipt:
    """Filled in as the turn goes on. Each entry is a picture of it at that moment."""

    asked: str
    session: str
    turn: str
    platform: str
    flags: tuple[str, ...]
    id: str = field(default_factory=new_receipt_id)
    time: str = field(default_factory=now)
    outcome: PlannedTurn | None = None
    unread: str | None = None
    """Why the plan's reads do not run, if they do not."""
    draw: Draw | None = None
    fault: Fault | None = None
    withdrawn: str | None = None
    held_ms: float = 0.0
    calls: list[RecordedCall] = field(default_factory=list)
    model_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    """These two are the parts of the input that were read from the provider's cache, and written to it."""
    model_seconds: float = 0.0
    prices: Callable[[], Prices | None] | None = None

    def opening(self) -> ReceiptEntry:
        outcome = self.outcome
        decision = "shadow" if self.unread or not outcome else "brief" if outcome.having("brief") else "rehearse"
        pieces = outcome.pieces_by_source() if outcome else {}
        draw: dict[str, Any] = {"arm": self.draw.arm, "holdout": self.draw.share} if self.draw else {}
        return ReceiptEntry.opening(
            self.id,
            actor="planner",
            capability=TURN,
            asked=redacted_head(self.asked, MAX_ASKED_CHARS),
            evidence=[{"source": source, "pieces": count} for source, count in pieces.items()],
            **self._decision(decision, self.unread or "the flags, the ladder and the roots allow the plan's reads"),
            time=self.time,
            session=self.session,
            turn=self.turn,
            platform=self.platform,
            flags=self.flags,
            cwd=outcome and outcome.situation.request.cwd,
            roots=outcome.situation.scope.roots[:20] if outcome else [],
            plan=outcome and outcome.recorded_plan().model_dump(),
            **draw,
        )

    def closing(self, ending: str) -> ReceiptEntry:
        outcome, calls = self.outcome, self.calls[:MAX_CALLS]
        briefing = outcome.briefing if outcome and not (self.fault or self.withdrawn) else None
        details: dict[str, Any] = {}
        if self.fault or not self.unread:
            details = self._what_the_reads_came_to(bool(briefing and briefing.text))
        if outcome and not self.unread:
            details["plan"] = outcome.recorded_plan().model_dump()
        given = briefing.given if briefing else ()
        # Where nobody asked for anything, as when an order goes on after an approval, no plan could have foreseen it.
        scored = outcome if self.asked.strip() else None
        # A turn that was cut short, or whose agent reported nothing, shows nothing about the plan.
        was_seen_whole = ending == "completed" and (self.model_calls or calls) and len(calls) < MAX_CALLS
        scores = scored.score(calls, given) if scored else None
        if scores and scores.first_reads and was_seen_whole:
            details["opened_with"] = scores.first_reads
        traffic = traffic_of(self.platform)
        return ReceiptEntry.closing(
            self.id,
            outcome=ending,
            **details,
            calls=[call.model_dump() for call in sorted(calls, key=lambda call: call.round)],
            scores=scores and scores.model_dump(),
            record=tallies_of(scored, calls, given, not self.unread, traffic) if scored and was_seen_whole else {},
            model_calls=self.model_calls,
            input_tokens=self.input_tokens,
            briefing_chars=len(briefing.text) if briefing else 0,
            held_ms=round(self.held_ms, 2),
            **self._costs(has_briefing=bool(briefing and briefing.text)),
        )

    def _costs(self, has_briefing: bool) -> dict[str, Any]:
        """What `report` needs to price a briefing, in a turn that was given one or carries an earlier one."""
        carried = self.outcome.situation.conversation.briefing_chars if self.outcome else 0
        if not (has_briefing or carried):
            return {}
        prices = self.prices and self.prices()
        costs = {
            "carried_chars": carried,
            "cached_tokens": self.cached_tokens,
            "written_tokens": self.written_tokens,
            "model_seconds": round(self.model_seconds, 2),
            "prices": prices and prices.model_dump(),
        }
        return {name: value for name, value in costs.items() if value}

    def _what_the_reads_came_to(self, briefed: bool) -> dict[str, Any]:
        if briefed:
            return self._decision("brief", "the plan's reads were handed to the model")
        steps = self.outcome.steps if self.outcome else []
        cause = next((f": {step.detail}" for step in steps if step.state == "refused" and "running" in step.states), "")
        reason = self.withdrawn or f"the reads ran, and left nothing to hand to the model{cause}"
        return self._decision("rehearse", reason)

    def _decision(self, decision: str, reason: str) -> dict[str, Any]:
        if self.fault:
            failed = {"decision": "fallback", "reason": str(self.fault), "cause": self.fault.cause}
            return {"rung": "shadow", "dry_run": True, **failed}
        return {"rung": decision, "dry_run": decision != "brief", "decision": decision, "reason": reason}
