"""What `setup` prints: the evidence before its questions, and what to do after them."""

from collections.abc import Collection, Iterator

from ...evals.replay.promotions import promotion_lines
from ..terminal.bill_text import bill_sections
from ..terminal.output import one_line
from .findings import Findings


def evidence_lines(findings: Findings) -> Iterator[str]:
    yield from (one_line(f"The history is left out: {problem}") for problem in findings.problems)
    yield from (f"\n{section}" for section in bill_sections(findings.overview))
    if problem := findings.confinement_problem:
        yield "\n" + one_line(f"Reads cannot be confined here: {problem}.")


def closing_lines(taken: Collection[str], findings: Findings, needs_restart: bool) -> Iterator[str]:
    if needs_restart:
        yield "\nThe flags take effect once Hermes restarts: `hermes gateway restart`, and any chat that is open."
    if "shadow" not in taken:
        return
    if findings.routines and "jobs" not in taken:
        yield "Your jobs cost what they did. `setup --jobs` gives them routines, which `reflect` shows."
    if "read" not in taken:
        yield "The planner only records. `setup --read` turns reads on."
    yield from map(one_line, promotion_lines(findings.promotions))
    yield "`hermes planner report` shows the bill and what has been saved. `setup --undo` takes this back."


def say(*lines: str) -> None:
    print("\n".join(map(one_line, lines)))
