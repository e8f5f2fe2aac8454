"""The `read_file` and `read_log` capabilities: a file's lines, or the end and the newest errors of a log."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ...planner.calls import Arguments
from ...planner.capabilities.record import same_path
from ...planner.language.name_forms import is_log
from ...policy.secrets.redaction import holds_private_key
from ..files.logs import log_end, rotation_notes
from ..files.text import Text, opened, read_text
from ..sandbox.protocol import Access, Finding, Passage, Skip, stamp
from .reader import AgentUse, Reader


@dataclass
class ReadFile:
    path: str = field(metadata={"min_length": 1})
    offset: int = field(default=1, metadata={"ge": 1})
    limit: int = field(default=2000, metadata={"ge": 1, "le": 2000})


def read_allowed(path: str, access: Access) -> str:
    """The text of a file that policy allows, for any reader. Raises `Skip` otherwise."""
    return quotable(_allowed(os.path.realpath(os.path.join(access.cwd, path)), access)).content


def quotable(path: str) -> Text:
    """A file's text, unless it holds a private key, which could not be recognised in an excerpt."""
    if holds_private_key((text := read_text(path)).content):
        raise Skip("it holds a private key")
    return text


def read_file(arguments: Arguments, access: Access) -> Finding:
    # The path arrives resolved, and no link is followed in opening it.
    return lines_of(_allowed(arguments["path"], access), access, arguments["offset"], arguments["limit"])


def lines_of(path: str, access: Access, first: int = 1, limit: int = 2000) -> Finding:
    content, status = quotable(path)
    lines = content.removesuffix("\n").split("\n")
    if first > len(lines):
        raise Skip(f"it has only {len(lines)} lines")
    text = "\n".join(lines[first - 1 : first - 1 + limit])
    if len(text) > access.max_chars:
        text = text[: access.max_chars].rpartition("\n")[0]
        if not text:
            raise Skip(f"a line is longer than {access.max_chars:,} characters")
    last = first + text.count("\n")
    notes = [f"lines {first}-{last} of {len(lines)}"] * ((first, last) != (1, len(lines)))
    notes += rotation_notes(path) if is_log(path) else []
    return Finding((Passage(text, path),), "; ".join(notes), stamp(status.st_size, status.st_ctime_ns))


def probe(arguments: Arguments, access: Access) -> Finding:
    """The read with which `doctor` tries a worker. It opens a folder or a file, and tells nothing of it."""
    try:
        with (os.scandir if os.path.isdir(arguments["path"]) else opened)(arguments["path"]):
            return Finding(())
    except OSError as error:
        raise Skip(str(error.strerror).lower()) from None


def _tool_result(arguments: Arguments, finding: Finding) -> object:
    texts = [passage.text for passage in finding.passages]
    lines = "\n".join(texts).split("\n")
    numbered = (f"{number}|{line}" for number, line in enumerate(lines, arguments.get("offset", 1)))
    text = {"content": "\n".join(numbered), "total_lines": len(lines), "file_size": sum(map(len, texts))}
    return text | {"truncated": bool(finding.note), "is_binary": False, "is_image": False}


@dataclass
class ReadLog:
    path: str = field(metadata={"min_length": 1})
    lines: int | None = field(default=None, metadata={"ge": 1, "le": 500})
    errors: bool = False
    """Go further back than the end, until an error is found."""


def read_log(arguments: Arguments, access: Access) -> Finding:
    return log_end(_allowed(arguments["path"], access), access, arguments["lines"], arguments["errors"])


def _allowed(real: str, access: Access) -> str:
    if refusal := access.scope.refusal(real):
        raise Skip(refusal)
    return real


def _covers(use: AgentUse) -> Iterator[Arguments]:
    if use.program in ("tail", "tac", "grep", "egrep", "rg"):
        yield from ({"path": path} for path in use.paths if is_log(path) and not inside_hermes(path, "logs"))


def inside_hermes(path: str, folder: str) -> str | None:
    """What is left of a path below that folder of Hermes's home, by its spelling alone."""
    for home in filter(None, [".hermes", os.environ.get("HERMES_HOME", "").rstrip("/")]):
        if rest := path.partition(f"{home}/{folder}/")[2]:
            return rest
    return None


def _file_call(arguments: Arguments, finding: Finding) -> Arguments:
    return {"path": arguments.get("path") or next(iter(finding.paths), "")}


file_reader = partial(
    Reader,
    starting_rung="brief",
    tool_arguments=_file_call,
    tool_result=_tool_result,
    stands_for=("terminal", "read_file"),
)
"""Makes a `Reader` that quotes one file, and that the guards see as a `read_file` of it."""

READ_FILE = file_reader(
    name="read_file",
    arguments=ReadFile,
    function=read_file,
    tool_arguments=None,
    stands_for=("read_file", "read_log"),  # The end of a short log is part of the whole file.
    matches=same_path,
    recorded=("path", "offset", "limit"),
)
READERS = [
    READ_FILE,
    file_reader(
        name="read_log",
        arguments=ReadLog,
        function=read_log,
        stands_for=("terminal", "read_file", "search_files"),
        matches=same_path,
        covers=_covers,
    ),
]
