"""The report's first screen in words, the same in the terminal, in a chat and on the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .bill import Bill, BillRow, Cost
from .jobs import JobCost
from .overview import Outcome
from .remedies import Remedy

MAX_REMEDIES = 3
NO_HISTORY = "Hermes has no model call on record for this period."
NOTHING_BROKEN = "No scheduled job looks broken."
ABOUT_TOKENS = "Hermes knows no price for these tokens. Cached ones count as a tenth."
_MAX_ROWS = 7
_STEADY = 0.1
_PARTS = {
    "schemas": "tool schemas",
    "skills_index": "the skills index",
    "old_results": "old tool results",
    "new_results": "new results",
}


class Row(NamedTuple):
    name: str
    amount: str
    share: str
    trend: str


def count(number: float, noun: str = "") -> str:
    plural = "s" if noun and number != 1 else ""
    return f"{number:,.0f} {noun}{plural}".strip()


def amount(cost: Cost) -> str:
    if cost.usd is not None:
        return f"{'-' * (cost.usd < 0)}${abs(cost.usd):,.{2 if abs(cost.usd) >= 0.01 or not cost.usd else 4}f}"
    return f"{cost.weight / 1e6:,.1f} million tokens" if abs(cost.weight) >= 1e6 else count(cost.weight, "token")


def short_amount(bill: Bill, cost: Cost) -> str:
    """An amount short enough for a chart, where eight must fit across a phone."""
    value = size(bill, cost)
    if bill.weeks[-1].usd is not None:
        return f"${value:,.{0 if value >= 10 else 2}f}"
    return f"{value / 1e6:.{0 if value >= 1e7 else 1}f}M" if value >= 1e6 else f"{value / 1e3:.0f}k"


def headline(bill: Bill) -> str:
    days = "the week" if bill.days >= 7 else f"the {count(bill.days, 'day')}".replace("the 1 ", "the ")
    verb, change = "used" if bill.weeks[-1].usd is None else "cost", trend(bill, bill.weeks)
    compared = {"": "", "steady": ", much as in the week before"}.get(change, f", {change} on the week before")
    return f"Hermes {verb} {amount(bill.weeks[-1])} in {days} to {bill.until}{compared}."


def rows(bill: Bill) -> list[Row]:
    active = [row for row in bill.rows if row.weeks[-1].weight or row.weeks[-1].usd]
    shown = active if len(active) <= _MAX_ROWS else [*active[: _MAX_ROWS - 1], merged(active[_MAX_ROWS - 1 :])]
    total = size(bill, bill.weeks[-1]) or 1
    return [
        Row(
            label(row), amount(now), f"{size(bill, now) / total:.0%}" if size(bill, now) else "", trend(bill, row.weeks)
        )
        for row in shown
        if (now := row.weeks[-1])
    ]


def label(row: BillRow) -> str:
    return f"job: {row.name[:32]}" if row.job else row.name


def merged(rows: Sequence[BillRow]) -> BillRow:
    weeks = [
        Cost(usd=sum(cost.usd or 0 for cost in week) or None, weight=sum(cost.weight for cost in week))
        for week in zip(*(row.weeks for row in rows), strict=True)
    ]
    return BillRow(name=f"{len(rows)} others", job=None, weeks=tuple(weeks))


def size(bill: Bill, cost: Cost) -> float:
    """A cost as one number: money if the latest week has any price, and otherwise tokens."""
    return cost.weight if bill.weeks[-1].usd is None else cost.usd or 0


def trend(bill: Bill, weeks: Sequence[Cost]) -> str:
    """How the last week compares with the one before. It is empty until there are two whole weeks."""
    if bill.days < 14 or not size(bill, weeks[-1]):
        return ""
    if not size(bill, weeks[-2]):
        return "new" if weeks is not bill.weeks else ""
    change = size(bill, weeks[-1]) / size(bill, weeks[-2]) - 1
    return "steady" if abs(change) < _STEADY else f"{'up' if change > 0 else 'down'} {abs(change):.0%}"


def notes(bill: Bill, jobs: Sequence[JobCost]) -> Iterator[str]:
    if parts := [f"{bill.makeup[part]:.0%} {name}" for part, name in _PARTS.items() if bill.makeup[part] >= 0.005]:
        yield f"What fills the calls, estimated: {', '.join(parts)}."
    if any(row.weeks[-1].usd is None and row.weeks[-1].weight for row in bill.rows):
        yield ABOUT_TOKENS
    for job in [job for job in jobs if job.jump and job.is_active][:MAX_REMEDIES]:
        assert job.jump
        yield f"{job.name} has cost {job.jump.factor:g} times as much a day since {job.jump.since}; {job.jump.cause}."


def broken(jobs: Sequence[JobCost]) -> list[str]:
    def line(job: JobCost) -> str:
        assert job.fault
        since = f" since {job.fault.since}" if job.fault.since else ""
        cost = f", which cost {amount(job.fault.cost)}" if job.fault.cost.weight or job.fault.cost.usd else ""
        return f"{job.name}: {job.fault.what.rstrip('.')}. In all, {count(job.fault.runs, 'run')}{since}{cost}."

    return [line(job) for job in jobs if job.fault and job.is_active]


def remedy(remedy: Remedy) -> str:
    if not any(remedy.saving.size):
        return remedy.title
    return (
        f"{remedy.title}: saves {'up to' if remedy.id == 'setting-prune' else 'about'} {amount(remedy.saving)} a week"
    )


def outcome(outcome: Outcome) -> str:
    if not (measured := outcome.measured):
        return f"{outcome.title}: nothing has been measured since"
    each = f"{amount(measured.before)} a {outcome.unit} before, {amount(measured.after)} since"
    return f"{outcome.title}: {each}; {amount(measured.saved)} saved in {count(measured.times, outcome.unit)}"
