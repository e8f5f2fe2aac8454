"""Replaces a file at one stroke, edits one of the operator's, and reads lines of any length."""

import errno
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...planner.errors import PlannerError, Refusal

_MAX_BYTES = 1_000_000


def replace_file(path: Path, text: str, mode: int = 0o600) -> Path:
    """A reader sees the old file or the new one, never half of either. By default it is private."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        return Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


class EditedFile:
    """A file such as config.yaml, as it was when this was made. A missing one is empty, and a link is followed."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.status = self.path.stat() if self.path.exists() else None
        if self.status and self.status.st_size > _MAX_BYTES:
            raise PlannerError(f"{self.path} is over 1 MB, which is too long to be edited; shorten it")
        try:
            self.text = self._content().decode()
        except UnicodeDecodeError as error:
            raise PlannerError(f"{self.path} is not UTF-8; save it as UTF-8") from error
        if "\0" in self.text:
            raise PlannerError(f"{self.path} holds NUL bytes, as UTF-16 does; save it as UTF-8")

    @property
    def mode(self) -> int:
        return self.status.st_mode & 0o777 if self.status else 0o600

    def require_writable(self) -> None:
        is_writable = not self.status or (self.mode & 0o200 and os.access(self.path, os.W_OK))
        if not (is_writable and os.access(self.path.parent, os.W_OK)):
            raise Refusal(f"{self.path} or its folder is read-only; make it writable and try again")

    def write(self, text: str, mode: int | None = None) -> None:
        mode = self.mode if mode is None else mode
        if self._content() != self.text.encode():
            raise Refusal(f"{self.path} changed meanwhile, so it was left alone; try again")
        try:
            replace_file(self.path, text, mode)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            # The file itself is mounted into a container. Hermes then writes it in place too.
            self._overwrite(text.encode(), mode)

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _overwrite(self, content: bytes, mode: int) -> None:
        with self.path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, len(content) or 1)  # A full disk must stop it before the first byte.
            self.path.chmod(mode)
            file.write(content)
            file.truncate()


def bounded_lines(file: BinaryIO, max_bytes: int) -> Iterator[bytes]:
    """Of a line past the limit, only enough to tell that it is."""
    while line := file.readline(max_bytes + 1):
        rest = line
        while len(line) > max_bytes and rest and not rest.endswith(b"\n"):
            rest = file.readline(1 << 20)
        yield line
