"""Routines in words: a proposal in full, many in a table, and a routine's graph."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...evals.report.wording import count
from ...evals.routines.estimate import Saving
from ...evals.routines.study import NoProposal, Proposal, RoutineProposal, SilenceProposal
from ...evals.spend.bill import Cost
from ...evals.spend.wording import amount
from ...execution.receipts.receipt import RecordedPlan, RecordedTask
from ...execution.routines.store import AcceptedRoutine
from ...planner.date_slots import DATE_SLOT
from ...planner.graph import Plan, Task
from ...planner.routines.binding import VALUE_SLOT
from ...planner.routines.routine import SILENT
from ...planner.routines.runs import MORE_TOOLS
from ..terminal.output import one_line, table

SCREEN_LINES = 40
_MAX_ROWS = 8
_MAX_DROPPED = 5


def routine_lines(
    proposals: Sequence[Proposal], in_force: Sequence[AcceptedRoutine], others: Sequence[NoProposal], in_full: bool
) -> list[str]:
    """Lists the proposals and the routines in force: in full if that fits on a screen, and else as a table."""
    lines = ["", "Proposed routines for scheduled jobs"] * bool(proposals)
    lines += [line for proposal in proposals for line in proposal_lines(proposal)]
    if len(lines) > SCREEN_LINES and not in_full:
        lines = [*lines[:2], *_summary(proposals)]
    shown = in_force if in_full else in_force[:_MAX_ROWS]
    lines += ["", "Routines in force (`reflect --remove ID` takes one back)"] * bool(in_force)
    for routine in shown:
        silences = "".join(f", {silence.id}" for silence in routine.silences)
        lines.append(f"  {routine.id}  {one_line(routine.name, 50)}: {_steps(routine.plan.tasks)}{silences}")
    lines += [f"  and {len(in_force) - len(shown)} more"] * (len(shown) < len(in_force))
    return lines + (["", "Jobs with no proposal", *_why_not(others, in_full)] if others else [])


def proposal_lines(proposal: Proposal) -> Iterator[str]:
    heading = f"  {proposal.id}  {one_line(proposal.name, 50)} (job {proposal.job})"
    if isinstance(proposal, SilenceProposal):
        yield f"{heading}: optional; `--accept all` leaves it out"
        yield f"    Say nothing when the result is: {_quoted(proposal.result)}"
        if not proposal.spoken_runs:
            yield f"    The model said nothing in all {proposal.runs} such runs. This saves the checks it made first."
            return
        yield f"    The model spoke in {proposal.spoken_runs} of {proposal.runs} such runs. You would no longer get:"
        yield from (f"      {_quoted(message, 200)}" for message in proposal.dropped[:_MAX_DROPPED])
        if (more := len(proposal.dropped) - _MAX_DROPPED) > 0:
            yield f"      and {more} more usual ones, which `--json` lists"
        return
    saving = proposal.saving
    yield f"{heading}: saves about {saving_text(saving)}"
    if proposal.steps:
        yield f"    Steps, run before the model in {proposal.directory}, with nobody asked:"
        yield from (f"      {line}" for step in proposal.steps for line in step_lines(step))
    if proposal.answers:
        yield "    Answers, given with no model call:"
    for known in proposal.answers:
        answer = "nothing" if known.answer == SILENT else _quoted(known.answer)
        yield f"      to {_quoted(known.result, 60)} it says {answer}, as the model did in {known.runs} runs"
    if proposal.tools:
        tools = ", ".join(tool for tool in proposal.tools if tool != MORE_TOOLS)
        yield f"    The model is sent only these tools, and can ask for others: {tools}"
    yield (
        f"    Messages a week: {saving.messages_before:,.0f} now, {saving.messages_after:,.0f} with it. "
        f"Learned from {count(proposal.runs, 'run')}."
    )
    if round(saving.messages_after) > round(saving.messages_before):
        yield "    It always reports what the model only sometimes did. To stop that, see `silence-…` in `reflect`."


def step_lines(step: Task) -> Iterator[str]:
    """Shows a step word for word, with each line of a command on a line of its own."""
    arguments = dict(step.arguments)
    command = f"$ {arguments.pop('command')}" if step.capability == "terminal" else step.capability
    first, *rest = f"{command} {json.dumps(arguments, ensure_ascii=False)}".removesuffix(" {}").split("\n")
    values = [f"{use[0]} is a word of what {use['step']} gives" for use in VALUE_SLOT.finditer(str(step.arguments))]
    values += [f"{use[0]} follows the day of the run" for use in DATE_SLOT.finditer(str(step.arguments))]
    notes = "; ".join(filter(None, ["may write" * (step.effect != "read"), *dict.fromkeys(values), step.reason]))
    yield f"{step.id}  {first}" + (f"   ({notes})" if notes else "")
    yield from (f"    > {line}" for line in rest)


def saving_text(saving: Saving) -> str:
    return f"{amount(Cost(usd=saving.usd, weight=saving.tokens))} a week, {saving.share:.0%} of its cost"


def graph_of(plan: Plan, verdict: str) -> RecordedPlan:
    """The steps, each with its guard, and then the answer."""
    last = tuple(task.id for task in plan.tasks if task.needs == plan.tasks[-1].needs)
    tasks = (*plan.tasks, Task(id="answer", capability="think", effect="think", needs=last))
    rounds = list(dict.fromkeys(task.needs for task in tasks))
    guards = {
        "read": "always runs",
        "write": "runs after results on which the model has always made it, at this hour too",
        "think": "the model's own answer to a known result, and else the model",
    }
    return RecordedPlan(
        tasks=tuple(
            RecordedTask.model_validate(
                task.model_dump()
                | {
                    "reason": guards[task.effect],
                    "verdict": verdict,
                    "wave": rounds.index(task.needs) + 1,
                    "lifecycle": (),
                }
            )
            for task in tasks
        )
    )


def _summary(proposals: Sequence[Proposal]) -> Iterator[str]:
    routines = [proposal for proposal in proposals if isinstance(proposal, RoutineProposal)]
    rows = [
        (
            routine.id,
            f"{one_line(routine.name, 30)} (job {routine.job})",
            _steps(routine.steps) + ", may write" * routine.might_write,
            f"saves about {saving_text(routine.saving)}",
        )
        for routine in routines[:_MAX_ROWS]
    ]
    yield from table(rows, "  ").splitlines()
    if len(routines) > _MAX_ROWS:
        yield f"  and {len(routines) - _MAX_ROWS} more, which save less"
    if silences := len(proposals) - len(routines):
        yield f"  You could also choose silence on {count(silences, 'result')}."
    yield "  `plan --job JOB` shows one job's proposals in full, and `reflect --details` shows all."


def _why_not(others: Sequence[NoProposal], in_full: bool) -> Iterator[str]:
    if in_full or len(others) <= _MAX_ROWS:
        yield from (f"  {one_line(other.name, 50)} (job {other.job}): {other.reason}" for other in others)
        return
    by_reason: dict[str, list[str]] = defaultdict(list)
    for other in others:
        by_reason[other.reason].append(other.name)
    for reason, names in by_reason.items():
        yield f"  {one_line(names[0], 40)}{f' and {len(names) - 1} more' * (len(names) > 1)}: {reason}"


def _steps(steps: Sequence[Task]) -> str:
    return count(len(steps), "step") if steps else "fewer tools"


def _quoted(text: str, width: int = 80) -> str:
    return f'"{one_line(" ".join(text.split()), width)}"' if text.strip() else "no output"
