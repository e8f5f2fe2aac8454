"""Receipts as their readers see them: the stored JSON, parsed once into typed records.

These describe what any release may have stored, so they take plain strings and ignore keys that they do not know.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field, SkipValidation

from ...planner.records import Record, StoredCall

TURN = "turn"
"""The `capability` of a turn's receipt."""


class Stored(Record):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class RecordedCall(Stored):
    """A `Call` as a receipt holds it: cut to paths, patterns and program names."""

    tool: str
    arguments: dict[str, str | int]
    round: int
    """Which model call of the turn asked for it, from 1."""
    status: str = "ok"
    only_looks: bool = Field(default=False, exclude_if=lambda looks: not looks)
    """Of a shell command. It is judged before the command is cut to its program."""
    reads: tuple[StoredCall, ...] = Field(default=(), exclude_if=lambda reads: not reads)
    """The layer's reads that give the same, such as `machine_state` for `df -h`."""
    does_more: bool = Field(default=False, exclude_if=lambda more: not more)
    """Those reads give only a part of what it does."""


class RecordedTask(Stored):
    """A task with its verdict and what became of it, as receipts hold it and `plan --json` prints it."""

    id: str
    capability: str
    arguments: dict[str, object]
    effect: str
    needs: tuple[str, ...]
    risks: tuple[str, ...] = ()
    rule_id: str = ""
    """Empty in receipts from release 0.1.0."""
    reason: str
    words: str = ""
    verdict: str
    rule: str = ""
    wave: int
    lifecycle: tuple[str, ...]
    detail: str = ""
    bound: dict[str, object] = Field(default_factory=dict, exclude_if=lambda bound: not bound)
    """The values of the arguments that came from an earlier task's result."""


class RecordedPlan(Stored):
    tasks: tuple[RecordedTask, ...] = ()
    missing: tuple[str, ...] = ()
    known: tuple[str, ...] = ()


class Tally(Stored):
    planned: int = 0
    confirmed: int = 0
    """Planned tasks that the agent also did."""
    actual: int = 0
    foreseen: int = 0
    """Actual calls that were in the plan."""


class TurnTally(Tally):
    """What one turn adds to a capability's track record."""

    briefed: int = 0
    read_again: int = 0


class Scores(Stored):
    precision: float | None
    recall: float | None
    capabilities: dict[str, Tally]
    """A task whose result was briefed is left out: the agent had no cause to repeat it. So are notes."""
    avoidable_calls: int
    """Leading model calls that asked only for what the layer could have briefed. An estimate."""
    briefed: int
    read_again: int
    """Briefed results that the agent fetched all the same."""
    unforeseen_writes: tuple[str, ...]
    missed: tuple[RecordedCall, ...]
    """Calls that no task foresaw."""
    unused: tuple[str, ...]
    """Ids of tasks that the agent did not do."""
    first_reads: dict[str, bool] = Field(default_factory=dict, exclude=True)
    """The kinds of read that the turn began with, and whether the layer covered all of each.

    A receipt holds it as `opened_with`, apart from the scores, since it outlasts the turn's detail.
    """

    @property
    def saved_calls(self) -> int:
        """An estimate: one call, if the agent took the briefing and did not begin by looking at files all the same."""
        looked = any(call.round == 1 and call.tool in ("read_file", "search_files") for call in self.missed)
        return int(bool(self.briefed) and not self.read_again and not looked)


class Prices(Stored):
    """US dollars for a million tokens of input."""

    fresh: float
    cached: float
    written: float
    """To the provider's cache."""


class KeptScores(NamedTuple):
    """What `report` counts of a turn's scores. It stays when the turn's detail is removed."""

    saved_calls: int
    avoidable_calls: int
    unforeseen_writes: tuple[str, ...]


class Receipt(Stored):
    """A whole receipt: the fields of its closing entry, laid over those of its opening."""

    id: str
    time: str
    actor: str
    capability: str
    asked: str
    rung: str | None
    decision: str
    reason: str
    outcome: str = "unknown"
    dry_run: bool
    stored: SkipValidation[Mapping[str, Any]] = Field(repr=False)
    """The whole of it as JSON, with the evidence and the fields that only its kind of action has."""


class RecordedTurn(Receipt):
    session: str | None = ""
    turn: str | None = ""
    platform: str = ""
    flags: tuple[str, ...] = ()
    cwd: str | None = None
    roots: tuple[str, ...] = ()
    plan: RecordedPlan | None = None
    cause: str | None = None
    arm: str | None = None
    holdout: float | None = None

    # From the closing entry.
    calls: tuple[RecordedCall, ...] | None = None
    scores: Scores | None = None
    record: dict[str, TurnTally] = Field(default_factory=dict)
    opened_with: dict[str, bool] = Field(default_factory=dict)
    model_calls: int | None = None
    input_tokens: int | float | None = None
    briefing_chars: int | None = None
    held_ms: int | float | None = None

    # In place of the detail, once that is removed.
    detail_removed: bool = False
    saved_calls: int = 0
    avoidable_calls: int = 0
    unforeseen_writes: tuple[str, ...] = ()

    @property
    def kept_scores(self) -> KeptScores:
        if not (scores := self.scores):
            return KeptScores(self.saved_calls, self.avoidable_calls, self.unforeseen_writes)
        if self.outcome != "completed":
            return KeptScores(0, 0, scores.unforeseen_writes)
        return KeptScores(scores.saved_calls, scores.avoidable_calls, scores.unforeseen_writes)


def parse_receipt(stored: Mapping[str, Any]) -> Receipt:
    """Parses stored JSON. Raises `ValueError` if it is not a receipt."""
    kind = RecordedTurn if stored.get("capability") == TURN else Receipt
    return kind.model_validate({**stored, "stored": stored})
