"""Collects what happens in a turn, and writes it as the two entries of its receipt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

from ...planner.calls import Arguments, Call
from ...planner.graph import Plan, Task
from ...planner.prefetch.recipes import complete_recipes
from ...policy.authority.ladder import authority_key, in_traffic, traffic_of
from ...policy.secrets.redaction import redacted_head
from ..read.catalog import BUILT_IN_READERS, NEVER_SCORED
from ..read.reader import Reader
from ..receipts.entry import ReceiptEntry, new_receipt_id, now
from ..receipts.receipt import TURN, Prices, RecordedCall
from ..scoring.calls import recorded_call
from .boundary import Fault
from .holdout import Draw
from .planned import PlannedTurn

MAX_ASKED_CHARS = 2_000
MAX_CALLS = 300


@dataclass
class TurnReceipt:
    """What is known about a turn so far. The two entries of its receipt are made from it."""

    asked: str
    session: str
    turn: str
    platform: str
    flags: tuple[str, ...]
    id: str = field(default_factory=new_receipt_id)
    time: str = field(default_factory=now)
    planned: PlannedTurn | None = None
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
        planned = self.planned
        decision = "shadow" if self.unread or not planned else "brief" if planned.having("brief") else "rehearse"
        pieces = planned.pieces_by_source() if planned else {}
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
            cwd=planned and planned.situation.request.cwd,
            roots=planned.situation.scope.roots[:20] if planned else [],
            plan=planned and planned.recorded_plan().model_dump(),
            **draw,
        )

    def closing(self, ending: str) -> ReceiptEntry:
        planned, calls = self.planned, self.calls[:MAX_CALLS]
        briefing = planned.briefing if planned and not (self.fault or self.withdrawn) else None
        details: dict[str, Any] = {}
        if self.fault or not self.unread:
            details = self._what_the_reads_came_to(bool(briefing and briefing.text))
        if planned and not self.unread:
            details["plan"] = planned.recorded_plan().model_dump()
        given = briefing.given if briefing else ()
        # Where nobody asked for anything, as when an order goes on after an approval, no plan could have foreseen it.
        scored = planned if self.asked.strip() else None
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
            record=_tallies(scored, calls, given, not self.unread, traffic) if scored and was_seen_whole else {},
            model_calls=self.model_calls,
            input_tokens=self.input_tokens,
            briefing_chars=len(briefing.text) if briefing else 0,
            held_ms=round(self.held_ms, 2),
            **self._costs(has_briefing=bool(briefing and briefing.text)),
        )

    def _costs(self, has_briefing: bool) -> dict[str, Any]:
        """What `report` needs to price a briefing, in a turn that was given one or carries an earlier one."""
        carried = self.planned.situation.conversation.briefing_chars if self.planned else 0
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
        runs = self.planned.runs if self.planned else []
        cause = next((f": {run.detail}" for run in runs if run.state == "refused" and "running" in run.states), "")
        reason = self.withdrawn or f"the reads ran, and left nothing to hand to the model{cause}"
        return self._decision("rehearse", reason)

    def _decision(self, decision: str, reason: str) -> dict[str, Any]:
        if self.fault:
            failed = {"decision": "fallback", "reason": str(self.fault), "cause": self.fault.cause}
            return {"rung": "shadow", "dry_run": True, **failed}
        return {"rung": decision, "dry_run": decision != "brief", "decision": decision, "reason": reason}


class Turn:
    """The agent's handle on one turn. Append `briefing` to the user's message, and report what the agent does."""

    def __init__(self, receipt: TurnReceipt, on_end: Callable[[TurnReceipt, str], None] | None) -> None:
        self.briefing = ""
        self._receipt = receipt
        self._on_end = [on_end] if on_end else []

    @property
    def plan(self) -> Plan | None:
        """The task graph. None until it is made, which in shadow happens off the turn's thread."""
        return self._receipt.planned.plan if self._receipt.planned else None

    def saw_model_call(
        self, input_tokens: int = 0, *, cached_tokens: int = 0, written_tokens: int = 0, seconds: float = 0
    ) -> None:
        """Report each response of the model, before the tool calls that it asks for.

        `input_tokens` includes those that were read from the provider's cache, and those written to it.
        """
        receipt = self._receipt
        receipt.model_calls += 1
        receipt.input_tokens += input_tokens
        receipt.cached_tokens += cached_tokens
        receipt.written_tokens += written_tokens
        receipt.model_seconds += seconds

    def priced_by(self, prices: Callable[[], Prices | None]) -> None:
        """Report the model's prices, by a function that is called off the turn's thread."""
        self._receipt.prices = prices

    def saw_tool_call(self, tool: str, arguments: Arguments, status: str = "ok") -> None:
        if len(self._receipt.calls) < MAX_CALLS:
            call = Call(tool, arguments, round=max(self._receipt.model_calls, 1))
            self._receipt.calls.append(recorded_call(call, status))

    def withdraw(self, reason: str) -> None:
        """Report that the briefing did not reach the model after all."""
        if self.briefing:
            self.briefing, self._receipt.withdrawn = "", reason

    def end(self, outcome: str = "completed") -> None:
        """Close the receipt, off this thread. Only the first call counts."""
        try:
            on_end = self._on_end.pop()
        except IndexError:
            return
        on_end(self._receipt, outcome)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.end("completed" if kind is None else "interrupted" if kind is KeyboardInterrupt else "failed")


def _tallies(
    planned: PlannedTurn, calls: Sequence[RecordedCall], given: Sequence[str], reads_ran: bool, traffic: str
) -> dict[str, dict[str, int]]:
    """What a turn adds to each capability's track record. `given` has the ids of the tasks that were briefed whole."""
    scores = planned.score(calls)
    # A habit that used to be all of the first reads saves nothing once the agent begins with other reads.
    opens_with_a_read = any(call.round == 1 and call.tool in BUILT_IN_READERS for call in scores.missed)
    outdated = complete_recipes(planned.evidence) if opens_with_a_read else set()
    record: dict[str, Counter[str]] = defaultdict(Counter)
    for name, tally in scores.capabilities.items():
        record[name].update(actual=tally.actual, foreseen=tally.foreseen)
    for task in planned.plan.tasks:
        done = int(task.id not in scores.unused and task.capability not in NEVER_SCORED)
        if task.id in given:
            record[authority_key(task)].update(briefed=1, read_again=int(done or task.rule_id in outdated))
        elif _is_a_fair_test(task, planned, reads_ran):
            record[authority_key(task)].update(planned=1, confirmed=done)

    def scored_as(name: str) -> str:
        is_a_read = isinstance(planned.capabilities.get(name.partition(":")[0]), Reader)
        return in_traffic(name, traffic) if is_a_read else name

    return {scored_as(name): dict(+tally) for name, tally in sorted(record.items()) if tally.total()}


def _is_a_fair_test(task: Task, planned: PlannedTurn, reads_ran: bool) -> bool:
    """Whether the agent's doing this task, or not, says how precise the capability's plans are."""
    decision, reader = planned.verdicts[task.id].decision, planned.capabilities.get(task.capability)
    if task.effect == "think" or decision == "refuse" or task.capability in NEVER_SCORED:
        return False
    if isinstance(reader, Reader) and not planned.situation.host.name_of(reader.tool):
        return False
    # Once the reads that succeeded are briefed, those that were cut or found nothing are no sample of the whole.
    return not (reads_ran and decision == "brief")
