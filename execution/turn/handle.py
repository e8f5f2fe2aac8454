"""The agent's handle on one turn."""

from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, Self

from ...planner.calls import Call
from ...planner.graph import Plan
from ..receipts.receipt import Prices
from ..scoring.calls import recorded_call
from .turn_receipt import MAX_CALLS, TurnReceipt


class Turn:
    """Made by `Layer.begin`. Append `briefing` to the user's message, and report what the agent does."""

    def __init__(self, receipt: TurnReceipt, on_end: Callable[[TurnReceipt, str], None] | None) -> None:
        self.briefing = ""
        self._receipt = receipt
        self._on_end = [on_end] if on_end else []

    @property
    def plan(self) -> Plan | None:
        """None until it is made, which in shadow happens off the turn's thread."""
        return self._receipt.outcome.plan if self._receipt.outcome else None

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
        """It is asked off the turn's thread."""
        self._receipt.prices = prices

    def saw_tool_call(self, tool: str, arguments: Mapping[str, Any], status: str = "ok") -> None:
        if len(self._receipt.calls) < MAX_CALLS:
            self._receipt.calls.append(
                recorded_call(Call(tool, arguments, round=max(self._receipt.model_calls, 1)), status)
            )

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
