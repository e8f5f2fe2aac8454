"""What `reflect` proposes for a job, as people and `--json` see it."""

from typing import Literal

from ...planner.graph import Task
from ...planner.records import Record
from .estimate import Saving


class KnownAnswer(Record):
    result: str
    """The start of one such result, redacted."""
    answer: str
    runs: int
    """In which the model dealt with it."""


class RoutineProposal(Record):
    id: str
    job: str
    name: str
    kind: Literal["routine"] = "routine"
    directory: str
    steps: tuple[Task, ...]
    """Each one's `reason` is its evidence."""
    might_write: bool
    answers: tuple[KnownAnswer, ...]
    tools: tuple[str, ...] | None
    runs: int
    """Those that it was learned from."""
    saving: Saving


class SilenceProposal(Record):
    """To say nothing of a result about which the model chatters, or digs in vain. `--accept all` never takes one."""

    id: str
    job: str
    name: str
    kind: Literal["silence"] = "silence"
    result: str
    runs: int
    spoken_runs: int
    dropped: tuple[str, ...]
    """The messages that it would have dropped, each once, the least usual first."""


Proposal = RoutineProposal | SilenceProposal


class NoProposal(Record):
    job: str
    name: str
    reason: str
