"""The bill: what each source and each job costs a week, how that moves, and what fills the calls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil

from ...execution.history.rows import AUXILIARY
from ...planner.records import Record
from .ledger import DAY_S, WEEK_S, Entry, Makeup, usd_of

WEEKS = 8
_NAMES = {
    "subagent": "subagents",
    "curator": "reviews",
    f"{AUXILIARY}background_review": "reviews",
    "cron": "other jobs",
}


class Cost(Record):
    usd: float | None
    """Hermes's recorded cost. None where it knows no price."""
    weight: int
    """Input tokens, with cached ones at a tenth."""

    @classmethod
    def of(cls, entries: Sequence[Entry], factor: float = 1) -> "Cost":
        usd = usd_of(entries)
        return cls(usd=usd and round(usd * factor, 6), weight=round(factor * sum(entry.weight for entry in entries)))

    @property
    def size(self) -> tuple[float, int]:
        return self.usd or 0, self.weight


class SourceSpend(Record):
    """A row of `spend` in `report --json`."""

    source: str
    model_calls: int
    tokens: int
    usd: float | None

    @property
    def is_auxiliary(self) -> bool:
        return self.source.startswith(AUXILIARY)


class BillRow(Record):
    name: str
    job: str | None
    weeks: tuple[Cost, ...]
    """The latest last."""


class Bill(Record):
    until: date
    """The day of the latest session. The weeks are counted back from then."""
    days: int
    """How many the history covers."""
    weeks: tuple[Cost, ...]
    rows: tuple[BillRow, ...]
    """The costliest in the latest week first."""
    makeup: dict[str, float]
    """Shares of the latest week's weight."""


def spend_by_source(entries: Sequence[Entry]) -> list[SourceSpend]:
    sources = defaultdict(list)
    for entry in entries:
        sources[entry.source].append(entry)
    return [
        SourceSpend(
            source=source,
            model_calls=round(sum(entry.calls for entry in of)),
            tokens=round(sum(entry.tokens for entry in of)),
            usd=usd_of(of),
        )
        for source, of in sorted(sources.items(), key=lambda item: Cost.of(item[1]).size, reverse=True)
    ]


def bill_of(entries: Sequence[Entry], job_names: Mapping[str, str]) -> Bill | None:
    if not any(entry.calls for entry in entries):
        return None
    end = entries[-1].time
    span = end - next(entry.time for entry in entries if entry.time) if end else 0
    count = min(int(span // WEEK_S) + 1, WEEKS)
    cells: dict[tuple[str, str | None], list[list[Entry]]] = defaultdict(lambda: [[] for _ in range(count)])
    for entry in entries:
        if (back := int((end - entry.time) // WEEK_S)) < count:
            other = _NAMES.get(entry.source, "other side calls" if entry.source.startswith(AUXILIARY) else entry.source)
            cells[job_names[entry.job] if entry.job else other, entry.job][-1 - back].append(entry)
    rows = [BillRow(name=name, job=job, weeks=tuple(map(Cost.of, weeks))) for (name, job), weeks in cells.items()]
    weeks = [[entry for of in cells.values() for entry in of[week]] for week in range(count)]
    parts = [sum(part) for part in zip(*(entry.makeup for entry in weeks[-1]), strict=True)]
    return Bill(
        until=date.fromtimestamp(end),
        days=max(ceil(span / DAY_S), 1),
        weeks=tuple(map(Cost.of, weeks)),
        rows=tuple(sorted(rows, key=lambda row: [week.size for week in row.weeks[::-1]], reverse=True)),
        makeup={name: round(part / (sum(parts) or 1), 3) for name, part in zip(Makeup._fields, parts, strict=True)},
    )


def weekly(entries: Sequence[Entry], of: Sequence[Entry]) -> float:
    """The factor that turns the total of `of` into a week's. They lie in the last four weeks of `entries`."""
    return WEEK_S / min(max(entries[-1].time - of[0].time, WEEK_S), 4 * WEEK_S) if of else 0
