"""The bill, the broken jobs and the remedies, as `report` and `setup` print them."""

from collections.abc import Iterator, Sequence

from ...evals.spend import wording as say
from ...evals.spend.jobs import JobCost
from ...evals.spend.overview import Overview
from .output import one_line, table

MAX_LINES = 4
MAX_JOBS = 15


def bill_sections(overview: Overview) -> Iterator[str]:
    if bill := overview.bill:
        rows = table([(one_line(row.name), *row[1:]) for row in say.rows(bill)], "  ")
        yield "\n".join([say.headline(bill), rows, *(one_line(f"  {note}") for note in say.notes(bill, overview.jobs))])
    else:
        yield say.NO_HISTORY
    if broken := say.broken(overview.jobs):
        yield listed("Broken jobs", [f"! {line}" for line in broken])
    elif any(job.is_active for job in overview.jobs):
        yield say.NOTHING_BROKEN


def remedy_sections(overview: Overview, in_a_chat: bool = False) -> Iterator[str]:
    lines = []
    for number, remedy in enumerate(overview.remedies[: say.MAX_REMEDIES], 1):
        command = f"/planner accept {remedy.id}" if in_a_chat and not remedy.needs_setup else remedy.command
        lines += [f"  {number}. {say.remedy(remedy)}", f"     {command}"]
    if more := len(overview.remedies[say.MAX_REMEDIES :]):
        lines.append(f"  {say.count(more, 'smaller one')} will be listed once you accept these.")
    if lines:
        yield "\n".join(map(one_line, ["What to do", *lines]))
    if overview.outcomes:
        yield listed("Measured since you accepted", list(map(say.outcome, overview.outcomes)))


def job_sections(costs: Sequence[JobCost]) -> Iterator[str]:
    heading = ("", "JOB", "RUNS", "WITH NO MODEL", "MODEL CALLS", "COST", "HEALTH")
    rows = [
        (
            one_line(job.name, 40),
            job.job,
            *map(say.count, (job.runs, job.skipped_runs, job.model_calls)),
            say.amount(job.cost),
            job.health,
        )
        for job in costs[:MAX_JOBS]
    ]
    more = f"\n  `--json` lists {len(costs) - MAX_JOBS} cheaper jobs too." if len(costs) > MAX_JOBS else ""
    yield from [f"Scheduled jobs, costliest first\n{table([heading, *rows], '  ')}{more}"] if costs else []


def listed(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - MAX_LINES} more, which `report --json` lists"] * (len(lines) > MAX_LINES)
    return "\n".join([title, *(one_line(f"  {line}") for line in [*lines[:MAX_LINES], *more])])
