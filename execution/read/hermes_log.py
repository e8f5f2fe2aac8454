"""The `hermes_log` capability: the end of one of Hermes's own logs, without what anyone said to it.

Hermes logs the start of each message, and its tools log what they were given. A record that may quote a conversation
is left out whole.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from ...planner.capabilities.log_names import HERMES_LOGS
from ...planner.capabilities.record import Arguments
from ..files.logs import log_end
from ..sandbox.protocol import Access, Finding, Skip
from .hermes_paths import inside_hermes, only
from .read_file import READ_FILE, file_read
from .reader import AgentUse, Reader, same

_RECORD = re.compile(
    r".{0,40}?\b(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)\b\W"
    r"(?:\[[^\]]*\] )?(?:(?P<logger>[\w.]+): )?(?P<message>.*)"
)
_QUOTES = re.compile(
    r"""(?: msg | text | content | preview | prompt | reasoning | refusal | response | command | cmd | args | arguments
          | query | transcript | caption | title | subject | body | payload | input | said | says )["']?[ ]?[=:]
        | \bmessage(?:=|[ ]from\b|:?[ ]["']) | inbound[ ]message | outbound | returned[ ]error | tool.call
        | slash[ ]command | (?:parse|invalid)[ ]JSON""",
    re.VERBOSE | re.IGNORECASE,
)
_WORKS_FOR_A_CONVERSATION = re.compile(r"(?:agent|tools|run_agent|model_tools|cli)\b")
# Words in quotes, or after a colon, unless they are a job's name or `key=value`.
_FREE_TEXT = re.compile(r"""(?<![Jj]ob )(?<!\w)["'][^"']* |(?<!ID): (?![\w.-]+=)\S+ \S""")
_FRAME = re.compile(r"[ \t]|Traceback \(|During handling|The above exception|$")


@dataclass
class HermesLog:
    name: Literal["gateway", "agent", "errors"]
    lines: int | None = field(default=None, metadata={"ge": 1, "le": 500})
    errors: bool = False


def hermes_log(arguments: dict[str, Any], access: Access) -> Finding:
    if not access.sources:
        raise Skip("Hermes has no logs yet")
    path = f"{access.sources[0]}/{arguments['name']}.log"
    return log_end(path, access, arguments["lines"], arguments["errors"], _without_conversations)


def _without_conversations(lines: list[str]) -> list[str]:
    record = _RECORD.match(lines[0])
    if not record or _QUOTES.search(lines[0]):
        return []
    if record["level"] in ("DEBUG", "INFO"):
        may_quote = _WORKS_FOR_A_CONVERSATION.match(record["logger"] or "") or _FREE_TEXT.search(record["message"])
        return [] if may_quote or record["level"] == "DEBUG" else lines[:1]
    if not lines[1:] or not lines[1].startswith("Traceback ("):
        return lines[:1]
    # Of what is no frame, only the line that names the exception.
    named = (line for above, line in pairwise(lines) if _FRAME.match(line) or above.startswith(" "))
    return [lines[0], *(line for line in named if line.startswith("  File ") or not _QUOTES.search(line))]


def _covers(use: AgentUse) -> Iterator[Arguments]:
    names = [(inside_hermes(path, "logs") or "").removesuffix(".log") for path in use.paths]
    if use.program == "hermes" and list(use.words[1:2]) == ["logs"]:
        names = [word for word in use.words if word in HERMES_LOGS] or ["agent"]
    yield from ({"name": name} for name in names if name in HERMES_LOGS)


READERS = [
    Reader(
        name="hermes_log",
        arguments=HermesLog,
        function=hermes_log,
        starting_rung="brief",
        tool_arguments=file_read,
        tool_result=READ_FILE.tool_result,
        sources=only("logs"),
        stands_for=("terminal", "read_file"),
        matches=same("name"),
        covers=_covers,
    )
]
