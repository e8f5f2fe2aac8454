"""Replaces a file at one stroke."""

import os
import tempfile
from pathlib import Path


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
