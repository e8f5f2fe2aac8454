"""The table of scheduled jobs in `report` and `replay`."""

from collections.abc import Iterator, Sequence

from ...evals.routines.costs import JobCost
from ..terminal.output import one_line
from ..terminal.tables import table

MAX_ROWS = 15


def job_sections(costs: Sequence[JobCost]) -> Iterator[str]:
    if not costs:
        return
    heading = ("", "JOB", "RUNS", "SKIPPED", "MODEL CALLS", "TOKENS", "CALLS A RUN")
    rows = [
        (
            one_line(cost.name, 40),
            cost.job,
            *(f"{n:,}" for n in (cost.runs, cost.skipped_runs, cost.model_calls, cost.tokens)),
            cost.per_run,
        )
        for cost in costs[:MAX_ROWS]
    ]
    more = f"\n  `--json` lists {len(costs) - MAX_ROWS} cheaper jobs too." if len(costs) > MAX_ROWS else ""
    yield f"Scheduled jobs, costliest first\n{table([heading, *rows], '  ')}{more}"
