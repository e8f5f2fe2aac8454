"""The `read_log` capability: the end of a log of any size, and its newest errors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...planner.capabilities.log_names import is_log
from ...planner.capabilities.record import Arguments, same_path
from ..files.logs import log_end
from ..sandbox.protocol import Access, Finding, Skip
from .hermes_paths import inside_hermes
from .read_file import READ_FILE, file_read
from .reader import AgentUse, Reader


@dataclass
class ReadLog:
    path: str = field(metadata={"min_length": 1})
    lines: int | None = field(default=None, metadata={"ge": 1, "le": 500})
    errors: bool = False
    """Go further back than the end, until an error is found."""


def read_log(arguments: dict[str, Any], access: Access) -> Finding:
    if refusal := access.scope.refusal(arguments["path"]):
        raise Skip(refusal)
    return log_end(arguments["path"], access, arguments["lines"], arguments["errors"])


def _covers(use: AgentUse) -> Iterator[Arguments]:
    if use.program in ("tail", "tac", "grep", "egrep", "rg"):
        yield from ({"path": path} for path in use.paths if is_log(path) and not inside_hermes(path, "logs"))


READERS = [
    Reader(
        name="read_log",
        arguments=ReadLog,
        function=read_log,
        starting_rung="brief",
        tool_arguments=file_read,
        tool_result=READ_FILE.tool_result,
        stands_for=("terminal", "read_file", "search_files"),
        matches=same_path,
        covers=_covers,
    )
]
