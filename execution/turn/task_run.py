"""What became of each task of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ...planner.graph import Plan, Task
from ...policy.authority.verdicts import Verdict
from ..sandbox.protocol import Finding

State = Literal["planned", "ready", "simulated", "running", "done", "skipped", "refused", "left"]


@dataclass(frozen=True)
class TaskRun:
    task: Task
    """With its references bound, once it has run."""
    wave: int
    states: tuple[State, ...] = ("planned",)
    detail: str = ""
    finding: Finding | None = None

    @property
    def state(self) -> State:
        return self.states[-1]

    def then(self, state: State, detail: str = "", finding: Finding | None = None) -> "TaskRun":
        return TaskRun(self.task, self.wave, (*self.states, state), detail, finding)


def simulate(plan: Plan, verdicts: Mapping[str, Verdict]) -> list[TaskRun]:
    """Walks the graph and runs nothing. A task that is `simulated` would have run; one `left` is the agent's."""
    waves = {task.id: number for number, wave in enumerate(plan.waves(), 1) for task in wave}
    runs = []
    for task in plan.tasks:
        run, verdict = TaskRun(task, waves[task.id]), verdicts[task.id]
        if verdict.decision == "refuse":
            runs.append(run.then("refused"))
        else:
            runs.append(run.then("ready").then("simulated" if verdict.runs else "left"))
    return runs
