"""Opens a file for reading, or says why not."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from ..sandbox.protocol import Skip

MAX_FILE_BYTES = 8 << 20
# Landlock lets a folder above the roots be opened only as a path.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class Text(NamedTuple):
    content: str
    status: os.stat_result


def read_text(real_path: str, max_bytes: int = MAX_FILE_BYTES) -> Text:
    """The text of a regular UTF-8 file, with its line ends made `\\n`. Raises `Skip` for anything else."""
    with opened(real_path, max_bytes) as (file, status):
        content = file.read(status.st_size + 1)
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return Text(with_plain_line_ends(content.decode("utf-8-sig")), status)
    raise Skip("binary, or text that is not UTF-8")


def bytes_as_text(real_path: str) -> str:
    """One of git's small files, with a character for each byte, since git compares bytes. Empty if it is unreadable."""
    with suppress(Skip), opened(real_path, 1 << 20) as (file, status):
        return file.read(status.st_size).removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return ""


def with_plain_line_ends(text: str) -> str:
    """Makes all line ends newlines. Among other line ends, a lone carriage return is part of its line."""
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


@contextmanager
def opened(real_path: str, max_bytes: int | None = None) -> Iterator[tuple[BinaryIO, os.stat_result]]:
    """A regular file and its status. Raises `Skip` for anything else, and if reading fails."""
    try:
        # Opening a device or a pipe can itself have an effect, so look first.
        _check(os.lstat(real_path), max_bytes)
        with open(_open_without_links(real_path), "rb") as file:
            yield file, _check(os.fstat(file.fileno()), max_bytes)
    except OSError as error:
        raise Skip(str(error.strerror).lower()) from None


def _check(status: os.stat_result, max_bytes: int | None) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode):
        raise Skip("a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, device or link, not a regular file")
    if max_bytes is not None and status.st_size > max_bytes:
        raise Skip(f"larger than {max_bytes >> 20} MiB")
    return status


def _open_without_links(real_path: str) -> int:
    """Opens a path and follows no link, since one may have been swapped in after policy judged the path."""
    *folders, name = real_path.split("/")[1:]
    parent = os.open("/", _FOLDER)
    try:
        for folder in folders:
            child = os.open(folder, _FOLDER, dir_fd=parent)
            os.close(parent)
            parent = child
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=parent)
    finally:
        os.close(parent)
