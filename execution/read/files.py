"""The `read_file` reader."""

import os
from typing import Any

from ...policy.redaction import mask_private_keys
from .protocol import Access, Finding, Passage, Skip, stamp
from .text import read_text


def read_allowed(path: str, access: Access) -> str:
    """The text of a file that policy allows, for any reader. Raises `Skip` otherwise."""
    return mask_private_keys(read_text(_allowed(os.path.realpath(os.path.join(access.cwd, path)), access)).content)


def read_file(arguments: dict[str, Any], access: Access) -> Finding:
    path = _allowed(arguments["path"], access)  # It arrives resolved, and no link is followed in opening it.
    content, status = read_text(path)
    lines = mask_private_keys(content).removesuffix("\n").split("\n")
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


def _allowed(real: str, access: Access) -> str:
    if refusal := access.scope.refusal(real):
        raise Skip(refusal)
    return real
