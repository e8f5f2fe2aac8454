"""The `read_file` reader."""

import os
from typing import Any

from ...policy.secrets.redaction import holds_private_key
from ..files.text import Text, read_bytes, read_text
from ..sandbox.protocol import Access, Finding, Passage, Skip, stamp


def read_allowed(path: str, access: Access) -> str:
    """The text of a file that policy allows, for any reader. Raises `Skip` otherwise."""
    return _read(os.path.realpath(os.path.join(access.cwd, path)), access).content


def read_file(arguments: dict[str, Any], access: Access) -> Finding:
    path = arguments["path"]  # It arrives resolved, and no link is followed in opening it.
    content, status = _read(path, access)
    lines = content.removesuffix("\n").split("\n")
    first = arguments["offset"]
    if first > len(lines):
        raise Skip(f"it has only {len(lines)} lines")
    text = "\n".join(lines[first - 1 : first - 1 + arguments["limit"]])
    if len(text) > access.max_chars:
        text = text[: access.max_chars].rpartition("\n")[0]
        if not text:
            raise Skip(f"a line is longer than {access.max_chars:,} characters")
    last = first + text.count("\n")
    note = "" if (first, last) == (1, len(lines)) else f"lines {first}-{last} of {len(lines)}"
    return Finding((Passage(text, path),), note, stamp(status.st_size, status.st_mtime_ns))


def _read(real: str, access: Access) -> Text:
    if refusal := access.scope.refusal(real):
        raise Skip(refusal)
    text = read_text(real)
    if holds_private_key(text.content):
        raise Skip("it holds a private key")
    return text


def probe(arguments: dict[str, Any], access: Access) -> Finding:
    """For `doctor`: opens a folder or a file as the readers do, and tells nothing of it."""
    if os.path.isdir(arguments["path"]):
        os.scandir(arguments["path"]).close()
    else:
        read_bytes(arguments["path"], 1, "start")
    return Finding(())
