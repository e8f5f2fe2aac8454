"""JSON Lines from a source that may hold a line of any length."""

from collections.abc import Iterator
from typing import BinaryIO


def bounded_lines(file: BinaryIO, max_bytes: int) -> Iterator[bytes]:
    """Of a line past the limit, only enough to tell that it is."""
    while line := file.readline(max_bytes + 1):
        rest = line
        while len(line) > max_bytes and rest and not rest.endswith(b"\n"):
            rest = file.readline(1 << 20)
        yield line
