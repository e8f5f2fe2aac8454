"""When a request may go to a model."""

from ..planner.records import Record


class ModelSettings(Record):
    """The `[model]` settings."""
