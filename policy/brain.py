"""The `[brain]` settings."""

from ..planner.records import Record
from .folder import Folder


class BrainSettings(Record):
    vault: Folder | None = None
    """The operator's notes. File tasks never read them, even inside a root."""
