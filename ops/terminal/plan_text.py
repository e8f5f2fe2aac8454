"""A plan as text: its graph, its answers to the four questions, and a Mermaid flowchart."""

import json
from collections.abc import Iterable, Mapping

from ...execution.receipts.receipt import RecordedPlan
from .output import one_line, table


def call_text(name: str, arguments: Mapping[str, object], width: int = 72) -> str:
    return one_line(" ".join([name, *(f"{key}={_value(value)}" for key, value in arguments.items())]), width)


def graph_text(plan: RecordedPlan, reads_are_on: bool = True) -> str:
    rows = [
        (
            f"wave {task.wave}",
            task.id,
            call_text(task.capability, task.arguments | task.bound),
            task.effect + (f" after {', '.join(task.needs)}" if task.needs else ""),
            f"{_verdict(task.verdict, reads_are_on)}: {task.reason}"
            + (f" [{task.lifecycle[-1]}: {task.detail}]" if task.detail else ""),
        )
        for task in sorted(plan.tasks, key=lambda task: task.wave)
    ]
    return table(rows, "  ") or "  (no tasks: nothing to read or do beforehand)"


def four_questions(plan: RecordedPlan) -> str:
    needed = {need for task in plan.tasks for need in task.needs}
    looks = [task for task in plan.tasks if task.effect in ("read", "network") and task.verdict != "refuse"]
    risky = [
        f"{task.id} ({', '.join(task.risks) or ('a write' if task.effect == 'write' else task.reason)})"
        for task in plan.tasks
        if task.effect == "write" or task.verdict == "refuse"
    ]
    parts: dict[str, list[str]] = {}
    for task in plan.tasks:
        parts.setdefault(task.words or "the whole request", []).append(task.id)
    sources = [f"{one_line(words, 70)} -> {', '.join(ids)}" for words, ids in parts.items()] or ["no part"]
    rows = [
        ("Discover first", _listed(task.id for task in looks if task.wave == 1 or task.id in needed)),
        ("Too risky to run", _listed(risky)),
        ("Enough context", _context(plan)),
        *(("From the request" if index == 0 else "", source) for index, source in enumerate(sources)),
    ]
    return table([*rows, ("Already held", _listed(plan.known))] if plan.known else rows)


def _context(plan: RecordedPlan) -> str:
    if plan.missing:
        return "no: " + "; ".join(plan.missing)
    return "yes" if plan.tasks or plan.known else "cannot tell: nothing was planned"


def mermaid(plan: RecordedPlan) -> str:
    lines = ["flowchart TD"]
    for task in plan.tasks:
        call = call_text(task.capability, task.arguments)
        label = "".join(c if c.isalnum() or c in " ._/=-" else f"#{ord(c)};" for c in call)
        lines.append(f'    {task.id}["{label}<br/>{task.effect}: {task.verdict}"]')
        lines += [f"    {need} --> {task.id}" for need in task.needs]
    return "\n".join(lines)


def _verdict(verdict: str, reads_are_on: bool) -> str:
    return verdict if reads_are_on or verdict not in ("brief", "rehearse") else "shadow (READ is off)"


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return f"<hit {value['hit'] + 1} of {value['task']}>"
    return json.dumps(value, ensure_ascii=False)


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "nothing"
