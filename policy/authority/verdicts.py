"""A verdict, with its reason, for every task."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from ...planner.graph import Plan, Task
from ...planner.records import Record
from .ladder import Rung, authority_key, lowest, read_rung
from .scope import Scope, credential_refusal

_NEVER_RUN = {
    "write": "the layer only records writes",
    "network": "the read side has no network",
    "think": "left to the agent's judgement",
}


class Verdict(Record):
    decision: Rung | Literal["refuse"]
    reason: str

    @property
    def runs(self) -> bool:
        return self.decision in ("rehearse", "brief")


@dataclass(frozen=True)
class PolicyContext:
    """All that a verdict depends on, beside the task."""

    scope: Scope
    rungs: Mapping[str, Rung]
    readers: Mapping[str, str | None]
    """The allowlist: each capability that has a confined reader, with what keeps it from running now, if anything."""
    searchers: Collection[str]
    """Those that look below their path."""
    resolve: Callable[[str], str]
    """From a task's path to the real one."""
    host_refusal: Callable[[str], str | None]


def judge(plan: Plan, policy: PolicyContext) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for wave in plan.waves():
        for task in wave:
            verdicts[task.id] = _no_higher_than_needs(task, judge_task(task, policy), verdicts)
    return verdicts


def judge_task(task: Task, policy: PolicyContext) -> Verdict:
    if task.effect != "read":
        return Verdict(decision="shadow", reason=_NEVER_RUN[task.effect])
    if task.capability not in policy.readers:
        return Verdict(decision="shadow", reason=f"the layer never runs {task.capability}")
    if refusal := _path_refusal(task, policy):
        return Verdict(decision="refuse", reason=refusal)
    if obstacle := policy.readers[task.capability]:
        return Verdict(decision="shadow", reason=obstacle)
    return _by_rung(task, policy.rungs)


def _by_rung(task: Task, rungs: Mapping[str, Rung]) -> Verdict:
    """The verdict that a read's rung gives. An unasked read's own rung counts only where it is the lower."""
    rung, account = read_rung(task.capability, rungs), authority_key(task)
    if (own := lowest(rung, read_rung(account, rungs))) != rung:
        return Verdict(decision=own, reason=f"{account} stands at rung {own}")
    explains_itself = task.reason and rung == "brief"
    return Verdict(decision=rung, reason=task.reason if explains_itself else f"{task.capability} stands at rung {rung}")


def _path_refusal(task: Task, policy: PolicyContext) -> str | None:
    searches = task.capability in policy.searchers
    path = task.arguments.get("path", "." if searches else None)
    if not isinstance(path, str):
        return None  # A reference is judged again once it is bound.
    if "\0" in path:
        return "not a valid path"
    real = policy.resolve(path)
    by_place = policy.scope.search_refusal if searches else policy.scope.refusal
    return credential_refusal(path) or by_place(real) or policy.host_refusal(real)


def _no_higher_than_needs(task: Task, verdict: Verdict, earlier: Mapping[str, Verdict]) -> Verdict:
    """Keeps a read from the model if it follows a write, or uses a result that is dropped."""
    for need in task.needs:
        if verdict.runs and not earlier[need].runs:
            return Verdict(decision="shadow", reason=f"needs {need}, which the layer does not run")
        if verdict.decision == "brief" and earlier[need].decision == "rehearse":
            verdict = Verdict(decision="rehearse", reason=f"needs {need}, which is only rehearsed")
    return verdict
