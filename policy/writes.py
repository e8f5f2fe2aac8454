"""When a write may run."""

from ..planner.records import Record


class WriteSettings(Record):
    """The `[writes]` settings."""
