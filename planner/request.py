"""What was asked, and where."""

from .records import Record

MAX_REQUEST_CHARS = 100_000


class Request(Record):
    text: str
    """The user's own words: no attachment, quoted message or expanded skill."""
    cwd: str
    """The session's directory, absolute."""
    home: str
    """What `~` means to the agent's tools."""
    session: str = ""
    """Empty for a request that belongs to no conversation."""
