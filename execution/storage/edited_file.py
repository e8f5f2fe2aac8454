"""A text file of the operator's that a command edits, such as config.yaml or `.env`."""

import errno
import os
from pathlib import Path

from ...planner.errors import PlannerError, Refusal
from .atomic import replace_file

_MAX_BYTES = 1_000_000


class EditedFile:
    """The file as it was when this was made. One that does not exist is empty, and a link is followed."""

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
