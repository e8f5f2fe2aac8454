"""The `hermes_script` capability: one of the scripts that Hermes's scheduled jobs run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...planner.capabilities.record import Arguments
from ...policy.authority.scope import credential_refusal, is_within
from ..files.text import read_text
from ..sandbox.protocol import Access, Finding, Skip
from .hermes_paths import inside_hermes, only
from .read_file import READ_FILE, file_read, lines_of
from .reader import AgentUse, Reader, same


@dataclass
class HermesScript:
    name: str = field(metadata={"min_length": 1, "pattern": r"^[^\x00]+$"})
    """Its path below `scripts` in Hermes's home."""


def hermes_script(arguments: dict[str, Any], access: Access) -> Finding:
    if not access.sources:
        raise Skip("Hermes has no scripts")
    path = os.path.realpath(os.path.join(access.sources[0], arguments["name"]))
    if not is_within(path, access.sources[0]):
        raise Skip("outside Hermes's scripts")
    if refusal := credential_refusal(path) or credential_refusal(arguments["name"]):
        raise Skip(refusal)
    return lines_of(path, read_text(path), access)


def _covers(use: AgentUse) -> Iterator[Arguments]:
    yield from ({"name": name} for path in use.paths if (name := inside_hermes(path, "scripts")))


READERS = [
    Reader(
        name="hermes_script",
        arguments=HermesScript,
        function=hermes_script,
        starting_rung="brief",
        tool_arguments=file_read,
        tool_result=READ_FILE.tool_result,
        sources=only("scripts"),
        stands_for=("terminal", "read_file"),
        matches=same("name"),
        covers=_covers,
    )
]
