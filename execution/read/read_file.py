"""The `read_file` capability: a file's text, or a range of its lines."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...planner.calls import Arguments
from ...planner.capabilities.log_names import is_log
from ...planner.capabilities.record import same_path
from ...policy.secrets.redaction import holds_private_key
from ..files.rotation import rotation_notes
from ..files.text import Text, read_bytes, read_text
from ..sandbox.protocol import Access, Finding, Passage, Skip, stamp
from .reader import Reader


@dataclass
class ReadFile:
    path: str = field(metadata={"min_length": 1})
    offset: int = field(default=1, metadata={"ge": 1})
    limit: int = field(default=2000, metadata={"ge": 1, "le": 2000})


def read_allowed(path: str, access: Access) -> str:
    """The text of a file that policy allows, for any reader. Raises `Skip` otherwise."""
    content = _read(os.path.realpath(os.path.join(access.cwd, path)), access).content
    if holds_private_key(content):
        raise Skip("it holds a private key")
    return content


def read_file(arguments: dict[str, Any], access: Access) -> Finding:
    path = arguments["path"]  # It arrives resolved, and no link is followed in opening it.
    return lines_of(path, _read(path, access), access, arguments["offset"], arguments["limit"])


def lines_of(path: str, file: Text, access: Access, first: int = 1, limit: int = 2000) -> Finding:
    content, status = file
    if holds_private_key(content):
        raise Skip("it holds a private key")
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


def _read(real: str, access: Access) -> Text:
    if refusal := access.scope.refusal(real):
        raise Skip(refusal)
    return read_text(real)


def probe(arguments: Arguments, access: Access) -> Finding:
    """The read with which `doctor` tries a worker. It opens a folder or a file, and tells nothing of it."""
    try:
        path = arguments["path"]
        os.scandir(path).close() if os.path.isdir(path) else read_bytes(path, 1, "start")
    except OSError as error:
        raise Skip(str(error.strerror).lower()) from None
    return Finding(())


def file_read(arguments: Mapping[str, Any], finding: Finding) -> dict[str, Any]:
    """The `tool_arguments` of a read that quotes one file."""
    return {"path": arguments.get("path") or next(iter(finding.paths), "")}


def _tool_result(arguments: Mapping[str, Any], finding: Finding) -> object:
    texts = [passage.text for passage in finding.passages]
    lines = "\n".join(texts).split("\n")
    numbered = (f"{number}|{line}" for number, line in enumerate(lines, arguments.get("offset", 1)))
    text = {"content": "\n".join(numbered), "total_lines": len(lines), "file_size": sum(map(len, texts))}
    return text | {"truncated": bool(finding.note), "is_binary": False, "is_image": False}


READ_FILE = Reader(
    name="read_file",
    arguments=ReadFile,
    function=read_file,
    starting_rung="brief",
    tool_result=_tool_result,
    stands_for=("read_file", "read_log"),  # The end of a short log is part of the whole file.
    matches=same_path,
    recorded=("path", "offset", "limit"),
)
READERS = [READ_FILE]
