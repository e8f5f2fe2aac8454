"""The shadow executor: walks the graph and runs nothing."""

from collections.abc import Mapping

from ...planner.graph import Plan
from ...policy.authority.verdicts import Verdict
from .lifecycle import Step


def simulate(plan: Plan, verdicts: Mapping[str, Verdict]) -> list[Step]:
    """Each task's lifecycle, in the plan's order. `simulated` would have run; `left` is the agent's."""
    waves = {task.id: number for number, wave in enumerate(plan.waves(), 1) for task in wave}
    steps = []
    for task in plan.tasks:
        step, verdict = Step(task, waves[task.id]), verdicts[task.id]
        if verdict.decision == "refuse":
            steps.append(step.then("refused"))
        else:
            steps.append(step.then("ready").then("simulated" if verdict.runs else "left"))
    return steps
