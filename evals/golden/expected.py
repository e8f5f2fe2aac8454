"""What a case expects of one task."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...execution.read.catalog import CAPABILITIES
from ...execution.turn.task_run import State
from ...planner.capabilities.record import Effect, Risk
from ...planner.records import Record
from ...planner.validation import model_of
from ...policy.authority.ladder import Rung

Plain = str | bool | int | float
# Written out, not taken from the ladder, so that a change to the ladder shows as a regression.
_BRIEFED = """
    read_file search_files search_notes read_note read_log hermes_log hermes_script list_jobs job_output machine_state
    git_state skill_view
"""
_USUAL_VERDICTS = dict.fromkeys(_BRIEFED.split(), "brief") | {"session_search": "rehearse"}


class ArgumentPattern(Record):
    """An argument that may take more than one form. Every condition that is given must hold."""

    has: str | None = None
    """Contains this text, in any letter case."""
    any: tuple[Plain, ...] = ()
    min: float | None = None
    max: float | None = None
    hit_of: str | None = None
    """Refers to a result of the task with this label."""


class ExpectedTask(Record):
    do: str = Field(min_length=1)
    """The capability. `a|b` accepts either."""
    arguments: dict[str, Plain | list[str] | ArgumentPattern] = Field(default_factory=dict)
    """Written beside the other keys. One that is not named may have any value."""
    after: tuple[str, ...] = ()
    effect: Effect | None = None
    risks: tuple[Risk, ...] | None = None
    verdict: Rung | Literal["refuse"] | None = None
    ends: State | None = None
    """By default a task that may run must end as `done`."""
    optional: bool = False
    """The plan may hold any number of such tasks, or none."""

    @model_validator(mode="before")
    @classmethod
    def _gather_arguments(cls, written: Any) -> Any:
        if not isinstance(written, dict) or "arguments" in written:
            return written
        arguments = {key: value for key, value in written.items() if key not in cls.model_fields}
        return {key: value for key, value in written.items() if key not in arguments} | {"arguments": arguments}

    @model_validator(mode="after")
    def _arguments_exist(self) -> Self:
        shapes = [
            model_of(CAPABILITIES[name].arguments) if name in CAPABILITIES else None for name in self.capabilities
        ]
        for name in self.arguments:
            if all(shape and name not in shape.model_fields for shape in shapes):
                raise ValueError(f"{self.do} has no argument {name}")
        return self

    @property
    def capabilities(self) -> list[str]:
        return [name.strip() for name in self.do.split("|")]

    @property
    def labels_used(self) -> list[str]:
        references = (value.hit_of for value in self.arguments.values() if isinstance(value, ArgumentPattern))
        return [*self.after, *filter(None, references)]

    def verdict_for(self, capability: str) -> str:
        return self.verdict or _USUAL_VERDICTS.get(capability, "shadow")
