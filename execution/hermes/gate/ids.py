"""The ids with which Hermes says whose a tool call is. Standard library only."""

from collections.abc import Mapping
from typing import NamedTuple, Self


class CallIds(NamedTuple):
    """Under Hermes's own names. Each is empty where Hermes gives none."""

    task_id: str
    session_id: str
    turn_id: str
    api_request_id: str
    tool_call_id: str

    @classmethod
    def among(cls, arguments: Mapping[str, object]) -> Self:
        """From a hook's or a middleware's keyword arguments."""
        return cls(*(str(arguments.get(name) or "") for name in cls._fields))
