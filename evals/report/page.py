"""The report as one page, with no script and nothing to fetch."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...policy.authority.thresholds import THRESHOLDS
from ..spend import wording as money
from ..spend.bill import Bill
from . import wording
from .build import Report

DAYS_CHARTED = 60
MAX_SOURCES_CHARTED = 6


def render_page(report: Report, printable: Callable[[str], str], has_details: bool) -> str:
    """The page's HTML. `printable` is the terminal's, so that a control character reads the same in both."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["code"] = lambda text: _with_code(printable(text))
    templates.tests["idle"] = wording.is_idle
    templates.globals |= {"money": money, "has_details": has_details, "chart": report.bill and _chart(report.bill)}
    page = templates.get_template("page.html")
    return page.render(report=report, say=wording, thresholds=THRESHOLDS, days=_recent_days(report.days))


def _chart(bill: Bill) -> dict[str, object]:
    """Each week's bar, in parts that are shares of the tallest."""
    rows = sorted(bill.rows, key=lambda row: -sum(money.size(bill, week) for week in row.weeks))
    rows = [row for row in rows if any(money.size(bill, week) for week in row.weeks)]
    if len(rows) > MAX_SOURCES_CHARTED:
        rows[MAX_SOURCES_CHARTED - 1 :] = [money.merged(rows[MAX_SOURCES_CHARTED - 1 :])]
    tallest = max(money.size(bill, week) for week in bill.weeks) or 1
    weeks = [
        {
            "end": bill.until - timedelta(weeks=len(bill.weeks) - 1 - place),
            "total": money.short_amount(bill, total),
            "parts": [money.size(bill, row.weeks[place]) / tallest for row in rows],
        }
        for place, total in enumerate(bill.weeks)
    ]
    return {"sources": list(map(money.label, rows)), "weeks": weeks}


def _with_code(text: str) -> Markup:
    """Turns the backticks in one of the report's own sentences into `code` elements."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


def _recent_days(days: Mapping[str, Mapping[str, int]]) -> list[tuple[str, Mapping[str, int], int]]:
    """Each day's name, turns by kind, and total. Quiet days are included, so that the axis is time."""
    if not days:
        return []
    last = date.fromisoformat(max(days))
    length = min((last - date.fromisoformat(min(days))).days + 1, DAYS_CHARTED)
    names = [(last - timedelta(days=back)).isoformat() for back in reversed(range(length))]
    return [(name, days.get(name, {}), sum(days.get(name, {}).values())) for name in names]
