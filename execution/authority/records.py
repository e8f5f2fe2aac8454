"""A change of authority: what a person asks for, what its receipt says, and what came of it."""

from typing import Literal, NamedTuple

from ...planner.records import Record
from ...policy.authority.ladder import Rung
from .governed import GovernedAction, Grounds


class Promotion(Record):
    """What `promote` was asked for."""

    capability: str
    actor: str
    reason: str | None = None
    force: bool = False
    paths: tuple[str, ...] = ()
    lifetime_s: float | None = None
    history: Grounds | None = None
    """What Hermes's history shows, if it shows that this guess pays. That stands in for a track record."""


class AuthorityChange(GovernedAction):
    """The receipt of a promotion or demotion, of a read or a write, by a person or by the layer; or of a pause."""

    decision: Literal["promote", "demote", "pause", "resume", "refuse"]
    previous: Rung | None = None
    forced: bool | None = None
    paths: tuple[str, ...] | None = None
    expires: str | None = None
    """With `paths`, the scope of `trust`."""


class NextStep(Record):
    """The rung that a promotion would lead to, the evidence for it, and what that evidence lacks."""

    rung: Rung
    evidence: tuple[Grounds, ...] = ()
    missing: tuple[str, ...] = ()
    paths: tuple[str, ...] | None = None
    expires: str | None = None


class ChangeResult(NamedTuple):
    change: AuthorityChange
    receipt: str | None = None
    problems: tuple[str, ...] = ()
    was_needed: bool = True
    """False if authority already was as the change would leave it."""
