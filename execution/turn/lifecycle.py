"""What became of a task."""

from dataclasses import dataclass
from typing import Any, Literal

from ...planner.graph import Task
from ..sandbox.protocol import Finding

State = Literal["planned", "ready", "simulated", "running", "done", "skipped", "refused", "left"]


@dataclass(frozen=True)
class Step:
    task: Task
    """With its references bound, once it has run."""
    wave: int
    states: tuple[State, ...] = ("planned",)
    detail: str = ""
    finding: Finding | None = None

    @property
    def state(self) -> State:
        return self.states[-1]

    def then(self, state: State, detail: str = "", finding: Finding | None = None) -> "Step":
        return Step(self.task, self.wave, (*self.states, state), detail, finding)

    def as_json(self) -> dict[str, Any]:
        """Without the finding, which is never recorded."""
        return {"wave": self.wave, "lifecycle": list(self.states), "detail": self.detail}
