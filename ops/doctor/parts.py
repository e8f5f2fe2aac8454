"""The optional parts, each of which reports on itself to `status` and `doctor`."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError

_HEALTH = {
    "receipts": "...execution.receipts.health",
    "notes": "...execution.notes.health",
    "writes": "...execution.write.health",
    "reaper": "..reaper.health",
    "proxy": "..proxy.health",
}


def part_reports(home: Path) -> dict[str, dict[str, Any]]:
    """Each has a one-line `summary` and a list of `problems`. One broken part hides no other."""
    reports = {}
    for name, module in _HEALTH.items():
        try:
            reports[name] = import_module(module, __package__).report(home)
        except (PlannerError, OSError, ImportError) as error:
            reports[name] = {"summary": "unknown", "problems": [f"{name}: {error}"]}
    return reports
