"""What `setup` prints: the evidence before its questions, and what to do after them."""

from collections.abc import Collection, Iterator

from ...evals.replay.promotions import promotion_lines
from ...evals.report import openings
from ...evals.report.wording import count
from ..terminal.output import one_line
from ..terminal.tables import table
from .findings import Findings


def evidence_lines(findings: Findings) -> Iterator[str]:
    problem = findings.confinement_problem
    yield one_line(f"Reads cannot be confined here: {problem}." if problem else "The kernel can confine reads.")
    yield from (one_line(f"The history is left out: {problem}") for problem in findings.problems)
    if not findings.turns:
        yield "There is no history to replay yet."
        return
    saved = f"{findings.avoidable_calls:,} of {count(findings.model_calls, 'model call')}"
    yield f"\nIn your {count(findings.turns, 'past turn')}, reads would have saved about {saved}."
    if findings.reads:
        yield table(openings.opening_rows(findings.reads), "  ")
    if findings.jobs:
        yield "\nChanges to your scheduled jobs would save about:"
        rows = [
            (f"{job.saving.model_calls:,.0f} calls a week", one_line(job.name, 40), job.id) for job in findings.jobs
        ]
        yield table(rows, "  ")


def closing_lines(taken: Collection[str], findings: Findings, needs_restart: bool) -> Iterator[str]:
    if needs_restart:
        yield "\nThe flags take effect once Hermes restarts: `hermes gateway restart`, and any chat that is open."
    if "shadow" not in taken:
        return
    if "read" not in taken:
        yield "The layer only records. `setup --read` turns reads on."
    yield from map(one_line, promotion_lines(findings.promotions))
    if findings.jobs:
        yield "`hermes planner reflect` shows the changes to your jobs in full."
    yield "After some turns, `hermes planner report` gives the verdict. `setup --undo` takes this back."


def say(*lines: str) -> None:
    print("\n".join(map(one_line, lines)))
